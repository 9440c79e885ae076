// --gpu=auto: which calls `check` has proven on this very setup.
#pragma once

#include "guard/staging/operand.hpp"

namespace mpimedic::guard {

// Whether the profile passes this call with each of its GPU buffers. Each vendor has its own, which
// the first call with its memory reads.
bool is_proven(const Invocation& invocation, const GpuBuffers& gpu);

// After MPI_Intercomm_merge a communicator may hold processes of another job, on any node.
void note_merged_communicator();

// Tells `check` the key under which this rank would look for the profile of these buffers. Only the first
// call counts.
void tell_setup_key(const GpuBuffers& gpu);

}  // namespace mpimedic::guard
