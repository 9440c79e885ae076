// --fix for a small or full /dev/shm. It waits for MPI_Init, since only then is the MPI known: a script or an
// interpreter loads its own.
#pragma once

#include "abi/loaded_libraries.hpp"
#include "guard/start/launcher.hpp"

namespace mpimedic::guard::start {

// Sets the MPI's variables if its segments would not fit, and says so.
void fix_shared_memory(const Launch& launch, const abi::LoadedLibraries& libraries);

}  // namespace mpimedic::guard::start
