// Stops a process that would otherwise run with a wrong idea of its job.
#pragma once

#include "guard/start/launcher.hpp"
#include "guard/start/libraries.hpp"

namespace mpimedic::guard::start {

// `call` is MPI_Init or MPI_Init_thread.
void check_before_init(const char* call, const Launch& launch, const LoadedLibraries& libraries);
void check_after_init(const char* call, const Launch& launch);

}  // namespace mpimedic::guard::start
