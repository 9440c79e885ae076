// Reports the call behind an MPI error.
//
// No error handler is replaced, since a program can ask for it, and MPI would then word its message and
// status otherwise. The guard only listens on the way by which MPI ends the process, and then lets it go on.
#pragma once

#include <string_view>

#include "guard/ledger/thread_calls.hpp"

namespace mpimedic::guard::fatal {

// Once MPI has started. Open MPI's predefined handlers are objects that hold a function for each kind of
// owner.
void watch_open_mpi_handlers();

// What the MPI library itself has just written to standard error. MPICH and its kin do that before they
// ask the launcher to end the job.
void note_library_output(std::string_view text);

bool has_had_fatal_error();

// The thread's call is about to return this code. It is reported only if the program then gives up.
void note_returned_error(const ledger::ThreadCall& thread, int code);
// With `may_wait`, as for a fatal error, the peers get the time to tell what they have sent.
void report_returned_error(bool may_wait);

// The kinds of object of which the program holds enough to have run out.
void report_leaks();

// For the watchdog: the latest sends to the rank that `run` has asked about, if it has.
void answer_question_on_sends(std::uint64_t question);

}  // namespace mpimedic::guard::fatal
