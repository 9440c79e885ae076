// Where this rank's time goes, for the summary at the end of the job. The watchdog looks now and then, so MPI
// calls pay nothing.
#pragma once

#include <cstdint>

namespace mpimedic::guard::usage {

// At the end of MPI_Init. Without `run`, nothing is measured.
void start();

// For the watchdog. Gives the nanoseconds until the next one, or 0 if none is wanted.
std::int64_t sample();

// Writes the `usage` record, once. It comes before MPI_Finalize, which ends threads and closes connections,
// or from the watchdog after SIGTERM.
void report_at_finalize();
void report_at_signal();

}  // namespace mpimedic::guard::usage
