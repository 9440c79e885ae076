// Stops a process that would otherwise run with a wrong idea of its job.
#pragma once

#include "abi/loaded_libraries.hpp"
#include "guard/start/launcher.hpp"

namespace mpimedic::guard::start {

// `call` is MPI_Init or MPI_Init_thread.
void check_before_init(const char* call, const Launch& launch, const abi::LoadedLibraries& libraries);
void check_after_init(const char* call, const Launch& launch);

}  // namespace mpimedic::guard::start
