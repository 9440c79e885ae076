// The operations behind request handles. The program holds MPI's own handles, never ours.
#pragma once

#include <cstddef>
#include <vector>

#include "guard/process/duties.hpp"
#include "guard/requests/operation.hpp"

namespace mpimedic::guard::requests {

inline bool any() { return duties::any(duties::tracked_requests); }

// The handle must belong to this request alone.
void track(Handle request, const SharedOperation& operation);

// Also one that is claimed.
SharedOperation find(Handle request);

std::vector<SharedOperation> of_communicator(Handle comm);

// The operations of an array of requests, for the length of one MPI call on it.
//
// MPI may free a request in that call and hand its handle to another thread before we hear of it. A claimed
// operation is hidden from other claims, so that it is never taken for the new request. That also hides it
// from the PMPI call of a profiler behind the guard.
class Claim {
 public:
  struct Item {
    std::size_t position = 0;
    Handle request = 0;
    SharedOperation operation;
  };
  // Up to so many need no allocation.
  static constexpr std::size_t usual_size = 8;
  using Items = record::SmallVector<Item, usual_size>;

  Claim(const void* handles, std::size_t count);
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;
  // Forgets requests that are now null, and follows those that MPI has replaced, as Open MPI's MPI_Start may.
  ~Claim();

  // In order of position.
  const Items& items() const { return items_; }
  const Item* at(std::size_t position) const;
  bool was_freed(const Item& item) const;

 private:
  const void* handles_;
  Items items_;
};

}  // namespace mpimedic::guard::requests
