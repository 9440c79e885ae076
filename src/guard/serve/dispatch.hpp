// Takes a call that the MPI library has through the mode, to its handler, and on to its error.
#pragma once

#include "guard/table/invocation.hpp"

namespace mpimedic::guard::serve {

int dispatch(Invocation& invocation);

// For a call that has gone to MPI without `dispatch`: delivers freed receives and peers' writes to windows.
int catch_up(const Invocation& invocation, int result);

}  // namespace mpimedic::guard::serve
