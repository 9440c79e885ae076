// The MPI call that each thread is in, or was in last. Calls that MPI, a profiler or a callback makes inside
// it are not recorded.
#pragma once

#include <sys/types.h>

#include <array>
#include <span>

#include "guard/table/invocation.hpp"
#include "guard/watch/shared.hpp"

namespace mpimedic::guard::watch {

struct alignas(64) ThreadCall {
  Shared<std::uintptr_t> frame;  // of the wrapper; 0 outside MPI
  Shared<std::uint64_t> calls, polls;
  Shared<const Call*> call;
  Shared<std::uintptr_t> caller;
  // Which message of its channel, or which collective of its communicator, this is. 0 if unknown.
  Shared<std::uint64_t> number;
  std::array<Shared<Word>, max_parameters> arguments;
  std::atomic<pid_t> thread{0};  // 0 while the slot is free

  bool inside() const { return frame.get_first() != 0; }
  Word argument(Index index) const { return arguments[index].get(); }
  int integer(Index index) const { return static_cast<int>(argument(index)); }
};

namespace detail {
[[gnu::tls_model("initial-exec")]] inline constinit thread_local ThreadCall* own_slot = nullptr;
[[gnu::cold]] ThreadCall* claim_slot();
}  // namespace detail

// Null in a thread that has never called MPI.
inline const ThreadCall* own_call_if_any() { return detail::own_slot; }

inline ThreadCall& own_call() {
  ThreadCall* slot = detail::own_slot;
  return slot != nullptr ? *slot : *detail::claim_slot();
}

// Every slot that has been used, free ones included.
std::span<const ThreadCall> thread_calls();

// Threads that were started inside an MPI call, and so are MPI's own or the watchdog.
void count_mpi_threads(int change);
// Whether there is more than one thread besides those. Any of them may yet call MPI.
bool program_has_threads();

}  // namespace mpimedic::guard::watch
