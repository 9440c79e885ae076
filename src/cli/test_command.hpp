// `mpimedic test`.
#pragma once

#include "cli/command_help.hpp"
#include "launch/system/posix.hpp"

namespace mpimedic::cli {

// `words` are those after "test". Returns the exit status.
int test(const launch::Command& words);

CommandManual test_manual();

}  // namespace mpimedic::cli
