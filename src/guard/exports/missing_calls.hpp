// Programs test for a function by its name, and find ours. So what the guard exports and the MPI lacks is
// built from what the MPI has, or else refused with an MPI error.
#pragma once

#include "guard/table/invocation.hpp"

namespace mpimedic::guard {

int emulate(Invocation& invocation);

// large_counts.cpp: a _c form, by way of the form with int counts.
int call_with_small_counts(const Invocation& large);

}  // namespace mpimedic::guard
