// The keeper: `exec` as the rank's parent, which alone learns how the rank ended, and on the rank's own node.
#pragma once

#include <string>

#include "launch/system/posix.hpp"

namespace mpimedic::launch {

// Runs `file` with the arguments `command`, says how it ended if that was badly, and ends as it did. Without
// `run`, a program that does not start is a Failure.
int keep_rank(const std::string& file, const Command& command);

}  // namespace mpimedic::launch
