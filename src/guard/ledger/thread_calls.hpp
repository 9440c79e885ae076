// The MPI call that each thread is in, or was in last. Calls that MPI, a profiler or a callback makes inside
// it are not recorded.
#pragma once

#include <sys/types.h>

#include <array>
#include <span>

#include "guard/ledger/hash_table.hpp"
#include "guard/table/invocation.hpp"

namespace mpimedic::guard::ledger {

struct Group;

struct alignas(64) ThreadCall {
  Relaxed<std::uintptr_t> frame;  // of the wrapper; 0 outside MPI
  Relaxed<std::uint64_t> calls, polls;
  Relaxed<const Call*> call;
  Relaxed<std::uintptr_t> caller;
  // Which receive of its channel or which collective of its communicator this is, and which send. 0 if
  // unknown.
  Relaxed<std::uint64_t> number, send_number;
  // Never dereference one: where threads share a slot, it may be another call's.
  std::array<Relaxed<Word>, max_parameters> arguments{};
  // Of a call that completes requests. Only the thread itself may follow it, inside that call.
  Relaxed<const Handle*> requests;
  Relaxed<std::size_t> request_count;
  // Where polls are timed: the time spent in them, and when the last began.
  Relaxed<std::int64_t> polling_ns, poll_start_ns;
  // Only for a collective on one, and null if it is not known.
  Relaxed<Group*> file_or_window;
  std::atomic<pid_t> thread{0};  // 0 while the slot is free

  bool inside() const { return frame.get_first() != 0; }
  Word argument(Index index) const { return arguments[index].get(); }
  int integer(Index index) const { return static_cast<int>(argument(index)); }
  std::span<const Handle> requests_before() const { return {requests.get(), request_count.get()}; }
};

namespace detail {
[[gnu::tls_model("initial-exec")]] inline constinit thread_local ThreadCall* own_slot = nullptr;
ThreadCall* claim_slot();
}  // namespace detail

// Two looks at the clock for each poll, so only where hangs are looked for.
inline constinit Relaxed<bool> times_polls;

// Null in a thread that has never called MPI.
inline const ThreadCall* own_call_if_any() { return detail::own_slot; }

// Gives the thread a slot if it has none.
inline ThreadCall& own_call() {
  if (detail::own_slot == nullptr) detail::own_slot = detail::claim_slot();
  return *detail::own_slot;
}

// Every slot that has been used, free ones included.
std::span<const ThreadCall> thread_calls();

// Threads that were started inside an MPI call, or by such a thread, and so are MPI's or the guard's own.
void count_mpi_threads(int change);
// Whether there is more than one thread besides those. Any of them may yet call MPI.
bool program_has_threads();

}  // namespace mpimedic::guard::ledger
