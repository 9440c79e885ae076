// aprun and PALS copy the executable to each node and run the copy, which has no guard beside it.
#pragma once

#include "launch/system/posix.hpp"

namespace mpimedic::launch {

// Takes out an --installed-as=PATH that follows mpimedic's first argument. In a copy, starts PATH in this
// process's place.
Command leave_copy(Command arguments);

}  // namespace mpimedic::launch
