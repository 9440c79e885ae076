// The keeper: `exec` as the rank's parent, which alone learns how the rank ended, and on the rank's own node.
// It also carries the rank's records to `run`.
#pragma once

#include <string>

#include "launch/system/posix.hpp"

namespace mpimedic::launch {

// Runs `file` with the arguments `command`, says how it ended if that was badly, and ends as it did. Without
// `run`, a program that does not start is a Failure, and `listener` is none.
int keep_rank(const std::string& file, const Command& command, Descriptor listener);

// `mpimedic keep`, for a rank that has found no keeper on its node: only carries its records and answers for
// it, until it ends. The listening socket is standard input.
int keep_running_rank(pid_t rank);

}  // namespace mpimedic::launch
