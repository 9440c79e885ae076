// Applications that can learn of GPU-aware MPI only from a variable of their own.
#pragma once

#include <array>

namespace mpimedic::launch {

struct ApplicationSwitch {
  const char* variable;
  const char* value;
};

// Each speaks of CUDA alone. One that also covers other GPUs (Tpetra's, GROMACS's, QUDA's) would promise more
// than the guard serves, and an MPI library's own would change that library.
inline constexpr std::array application_switches{
    ApplicationSwitch{"JULIA_MPI_HAS_CUDA", "true"},  // MPI.jl asks libmpi itself, past any preload
    ApplicationSwitch{"MPI4JAX_USE_CUDA_MPI", "1"},
};

}  // namespace mpimedic::launch
