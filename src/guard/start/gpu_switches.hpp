// `mpimedic test` turns on the GPU switches of all MPIs, before it can know which one a test loads.
#pragma once

namespace mpimedic::guard::start {

// Before MPI_Init: unsets a switch that this MPI would die of even in a program without a GPU, with a note.
void withdraw_fatal_gpu_switches();

}  // namespace mpimedic::guard::start
