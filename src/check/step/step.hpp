// What `check` puts before the program in each rank. It carries out a task of record/probe_protocol.hpp, and
// passes the answers on through the launcher's standard error.
#pragma once

#include "launch/system/posix.hpp"

namespace mpimedic::check {

inline constexpr const char* step_verb = "check-step";

// `words` follow the verb: the task, the flags of a launch::Insertion, "--" and the program.
int run_step(const launch::Command& words);

}  // namespace mpimedic::check
