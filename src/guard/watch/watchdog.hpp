// A thread that knows how long this rank has made no progress, since a clock on every call would cost too
// much. It never calls MPI, and sleeps but for a few looks a second.
#pragma once

namespace mpimedic::guard::watch {

// Just before MPI starts, which can hang too. Only the first call counts.
void start_watchdog();

// After MPI has ended. A process whose last thread of its own leaves by pthread_exit must not live on.
void stop_watchdog();
bool is_watching();

// Has the watchdog report where the rank is, and waits a moment for that. Safe in a signal handler.
// Returns whether there is a watchdog.
bool report_before_termination();

}  // namespace mpimedic::guard::watch
