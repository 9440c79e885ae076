// `mpimedic check`.
#pragma once

#include <string>
#include <vector>

#include "cli/command_help.hpp"

namespace mpimedic::cli {

// `words` follow the command's name. Returns the exit status.
int check_setup(const std::vector<std::string>& words);

CommandManual check_manual();

}  // namespace mpimedic::cli
