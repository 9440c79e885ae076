// Requests that the program freed while they were in flight. The guard keeps them, to learn when they end.
#pragma once

#include <atomic>
#include <cstddef>

#include "guard/requests/operation.hpp"

namespace mpimedic::guard::orphans {

namespace detail {
// An orphan counts until its delivery has ended, so that no other thread returns to the program before it.
inline constinit std::atomic<std::size_t> pending{0};
}  // namespace detail

inline bool any() { return detail::pending.load() != 0; }

void adopt(Handle request, const SharedOperation& operation);

// Delivers those that MPI has finished, and never waits for a message. They have no call of their own left,
// so a failure is thrown at the current one.
void collect();
// For a loop that only sends and frees, and so makes no call that would collect.
void collect_if_many();
void wait_for_all_on(Handle comm);

// Before MPI ends: frees the requests that are left, as the program asked.
void release_all();

}  // namespace mpimedic::guard::orphans
