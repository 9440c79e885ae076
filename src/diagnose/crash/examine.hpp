#pragma once

#include "diagnose/crash/crash_facts.hpp"
#include "diagnose/crash/dying_process.hpp"
#include "diagnose/rules/rules.hpp"

namespace mpimedic::diagnose {

// From /proc and from the process itself. What cannot be read is left empty.
CrashFacts examine(DyingProcess& process, const Rules& rules);

}  // namespace mpimedic::diagnose
