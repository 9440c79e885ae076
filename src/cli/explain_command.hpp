// `mpimedic explain`
#pragma once

#include <string>
#include <vector>

namespace mpimedic::cli {

// `words` are those after "explain". Returns the exit status: 0 for nothing wrong, 1 for findings, 2 for
// could not do it.
int explain(const std::vector<std::string>& words);

}  // namespace mpimedic::cli
