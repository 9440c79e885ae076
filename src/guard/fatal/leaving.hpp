// What a rank tells `run` as it gives up: its last output, an error that MPI has just returned, an
// allocation that has failed, and what it has never freed.
#pragma once

#include <cstdint>
#include <optional>

namespace mpimedic::guard::fatal {

// From here on, an exit is reported. Exit handlers that are registered later run first.
void watch_exit();

void after_init();
void before_abort();
// A rank may give up by way of MPI_Finalize, and then wait there for ever. It says nothing unless its output
// reads like a failure.
void before_finalize();
void after_finalize();
// For the watchdog. Outside MPI_Finalize, it too speaks only of such output.
void report_at_stall();
// For `inspect`, if the rank has gone on to MPI_Finalize.
void repeat_last_words();

// These three are safe in a signal handler.
void before_immediate_exit(int status);
// With the time of the signal, and the address if an access has faulted.
void before_crash(std::int64_t time_ns, std::optional<std::uintptr_t> fault);
// What a program says once it has been told to end is no reason.
void note_termination();

}  // namespace mpimedic::guard::fatal
