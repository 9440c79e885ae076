// The last lines that the program has written to standard output and error, wherever those lead. All of this
// is safe in a signal handler.
#pragma once

#include <cstdint>
#include <string_view>

namespace mpimedic::guard::fatal {

// The MPI calls of all threads, without polls and without the one by which the rank leaves.
std::uint64_t calls_so_far();
// From here on no call counts. The one that the thread is in, if any, does not either.
void stop_counting_calls();

// Text that another thread is adding at this moment is lost.
void note_output(int descriptor, std::string_view text);
// While a buffer is being flushed, whose text may be of any age.
void set_flushing(bool is_flushing);

// While a handler of SIGABRT runs: its backtrace is no reason for the abort. In case the handler jumps out,
// the next MPI call ends this too.
void set_muted(bool muted);

// Bytes, since the process began.
std::uint64_t output_size();
// Whether a line since the last few MPI calls reads like the reason for a failure.
bool output_tells_of_failure();
// As `last_output` records. One thread at a time.
void report_last_output();

}  // namespace mpimedic::guard::fatal
