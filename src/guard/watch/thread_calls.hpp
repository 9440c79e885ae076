// The MPI call that each thread is in, or was in last. Calls that MPI, a profiler or a callback makes inside
// it are not recorded.
#pragma once

#include <sys/types.h>

#include <algorithm>
#include <array>
#include <span>

#include "guard/table/invocation.hpp"
#include "guard/watch/shared.hpp"

namespace mpimedic::guard::watch {

// The arguments that the counting of messages, and the report of a hang or a crash, may read.
constexpr bool is_recorded(const Call& call, Index index) {
  const Roles& at = call.at;
  const auto is_one_of = [&](auto... roles) { return ((index == roles) || ...); };
  if (call.kind == Kind::completion) return is_one_of(at.request, at.requests, at.polled, at.count);
  return is_one_of(at.comm, at.dest, at.source, at.send_tag, at.receive_tag, at.root) ||
         std::ranges::any_of(call.buffers(),
                             [&](const Buffer& buffer) { return is_one_of(buffer.pointer, buffer.count); });
}

struct alignas(64) ThreadCall {
  Shared<std::uintptr_t> frame;  // of the wrapper; 0 outside MPI
  Shared<std::uint64_t> calls{}, polls{};
  Shared<const Call*> call{};
  Shared<std::uintptr_t> caller{};
  // Which message of its channel, or which collective of its communicator, this is. 0 if unknown.
  Shared<std::uint64_t> number{};
  // Never dereference one: where threads share a slot, it may be another call's.
  std::array<Shared<Word>, max_parameters> arguments{};
  std::atomic<pid_t> thread{0};  // 0 while the slot is free

  bool inside() const { return frame.get_first() != 0; }
  void count(const Call& made) { (made.polls ? polls : calls).add_one(); }
  Word argument(Index index) const { return arguments[index].get(); }
  int integer(Index index) const { return static_cast<int>(argument(index)); }
};

namespace detail {
// It looks busy, so that a wrapper needs only one test.
extern constinit ThreadCall no_slot;
[[gnu::tls_model("initial-exec")]] inline constinit thread_local ThreadCall* own_slot = &no_slot;
}  // namespace detail

// Null in a thread that has never called MPI.
inline const ThreadCall* own_call_if_any() {
  return detail::own_slot != &detail::no_slot ? detail::own_slot : nullptr;
}

// Gives the thread a slot if it has none.
ThreadCall& own_call();

inline bool has_idle_slot() { return detail::own_slot->frame.get() == 0; }
// For a thread that has one.
inline ThreadCall& own_slot() { return *detail::own_slot; }

// Every slot that has been used, free ones included.
std::span<const ThreadCall> thread_calls();

// Threads that were started inside an MPI call, and so are MPI's own or the watchdog.
void count_mpi_threads(int change);
// Whether there is more than one thread besides those. Any of them may yet call MPI.
bool program_has_threads();

}  // namespace mpimedic::guard::watch
