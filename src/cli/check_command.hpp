// `mpimedic check`.
#pragma once

#include <string>
#include <vector>

namespace mpimedic::cli {

// `words` follow the command's name. Returns the exit status.
int check_setup(const std::vector<std::string>& words);

}  // namespace mpimedic::cli
