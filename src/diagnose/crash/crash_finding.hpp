// The verdict on a crash, with its evidence.
#pragma once

#include "diagnose/crash/crash_facts.hpp"
#include "diagnose/finding.hpp"

namespace mpimedic::diagnose {

// Without fixes, which come from the rules.
Finding crash_finding(const CrashFacts& facts);

}  // namespace mpimedic::diagnose
