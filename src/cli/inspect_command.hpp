// `mpimedic inspect`.
#pragma once

#include <string>
#include <vector>

#include "cli/command_help.hpp"

namespace mpimedic::cli {

// `words` are those after "inspect". Returns the exit status.
int inspect_job(const std::vector<std::string>& words);

CommandManual inspect_manual();

}  // namespace mpimedic::cli
