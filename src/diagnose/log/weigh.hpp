// From facts to findings, as docs/rules.md describes under "Weighing".
#pragma once

#include "diagnose/log/analysis.hpp"
#include "diagnose/log/facts.hpp"

namespace mpimedic::diagnose::logs {

Diagnosis weigh(const Rules& rules, const LogFacts& facts, const Setup& known);

}  // namespace mpimedic::diagnose::logs
