#pragma once

#include <optional>

#include "diagnose/crash/crash_facts.hpp"
#include "diagnose/crash/verdict.hpp"

namespace mpimedic::diagnose {

std::optional<Verdict> stack_overflow(const CrashFacts& facts);

}  // namespace mpimedic::diagnose
