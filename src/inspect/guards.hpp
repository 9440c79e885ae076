// Asks the guards of a job where their ranks are. That needs no right to trace.
#pragma once

#include <sys/types.h>

#include <map>
#include <string>
#include <vector>

namespace mpimedic::inspect {

// The records of each process that has answered, each as `parse_record` takes it.
std::map<pid_t, std::vector<std::string>> ask_guards(const std::vector<pid_t>& processes);

}  // namespace mpimedic::inspect
