// `mpimedic test`.
#pragma once

#include "launch/system/posix.hpp"

namespace mpimedic::cli {

// `words` are those after "test". Returns the exit status.
int test(const launch::Command& words);

}  // namespace mpimedic::cli
