// Takes a call that the MPI library has through the mode, to its handler, and on to its error.
#pragma once

#include "guard/table/invocation.hpp"

namespace mpimedic::guard::serve {

int dispatch(Invocation& invocation);

}  // namespace mpimedic::guard::serve
