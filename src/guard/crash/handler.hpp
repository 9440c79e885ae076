// The guard's signal handlers.
//
// Julia, the JVM and garbage collectors fault on purpose, so the program's handler comes first, and a fault
// is reported when it proves fatal: it meets the default action, or its handler raises a signal, exits or
// calls MPI_Abort. The process then dies of the signal that it would have died of, with the same core file.
#pragma once

#include <optional>

namespace mpimedic::guard::crash {

// As the guard is loaded. A process that has nothing to do with MPI or with `mpimedic exec` is left alone.
void watch_for_crashes_if_wanted();

// Just before MPI starts. From here on SIGTERM also reports where the rank is.
void watch_mpi_process();

// For a thread that is about to end the process from inside `call`. The code is MPI_Abort's.
void report_abort(const char* call, std::optional<int> code);

}  // namespace mpimedic::guard::crash
