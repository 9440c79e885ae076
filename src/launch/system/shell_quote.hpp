// A command as a user would type it.
#pragma once

#include <string>

#include "launch/system/posix.hpp"

namespace mpimedic::launch {

// Any POSIX shell reads it as the same words. Plain words stay bare.
std::string quoted_for_shell(const Command& command);

// That as a line on standard output. Throws a Failure if it cannot be written.
void print_command(const Command& command);

}  // namespace mpimedic::launch
