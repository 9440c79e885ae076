// Requests that the program freed while they were in flight. The guard keeps them, to learn when they end.
#pragma once

#include "guard/process/duties.hpp"
#include "guard/requests/operation.hpp"

namespace mpimedic::guard::orphans {

// An orphan counts until its delivery has ended, so that no other thread returns to the program before it.
inline bool any() { return duties::any(duties::orphans); }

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
