#pragma once

#include <vector>

#include "diagnose/crash/crash_facts.hpp"
#include "diagnose/crash/dying_process.hpp"

namespace mpimedic::diagnose {

// The innermost frames of the thread that faulted. A smashed stack gives few, and no error.
std::vector<StackFrame> unwind(DyingProcess& process, const std::vector<Mapping>& mappings);

}  // namespace mpimedic::diagnose
