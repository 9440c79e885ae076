#pragma once

#include <algorithm>

#include "guard/requests/registry.hpp"

namespace mpimedic::guard::serve {

// Claims the requests of a call, in whichever of the three ways it takes them.
class ClaimedRequests {
 public:
  explicit ClaimedRequests(const Invocation& invocation)
      : by_value_(invocation.call->at.polled != none ? invocation.handle(invocation.call->at.polled) : 0),
        handles_(handles_of(invocation)),
        count_(count_of(invocation)),
        claim_(handles_, count_) {}

  const requests::Claim& operator*() const { return claim_; }
  const requests::Claim* operator->() const { return &claim_; }

  // All of the call's, whether they are ours or not.
  std::size_t count() const { return count_; }
  Handle handle(std::size_t position) const { return abi::load_handle(handles_, position); }
  void set_handle(std::size_t position, Handle handle) const {
    abi::store_handle(handles_, position, handle);
  }

 private:
  void* handles_of(const Invocation& invocation) {
    const Roles& at = invocation.call->at;
    if (at.polled != none) return by_value_.address();
    return invocation.pointer(at.request != none ? at.request : at.requests);
  }

  std::size_t count_of(const Invocation& invocation) const {
    const Roles& at = invocation.call->at;
    if (handles_ == nullptr) return 0;
    return at.requests != none ? std::max(invocation.integer(at.count), 0) : 1;
  }

  abi::HandleSlot by_value_;
  void* handles_;
  std::size_t count_;
  requests::Claim claim_;
};

// While it lasts, MPI sees the empty twin of each persistent send that has gone direct.
class EmptyTwins {
 public:
  EmptyTwins(Invocation& invocation, const ClaimedRequests& claimed) : claimed_(claimed) {
    for (const requests::Claim::Item& item : claimed->items()) {
      if (!stands_in(item)) continue;
      claimed.set_handle(item.position, item.operation->empty_twin());
      if (invocation.call->at.polled != none) invocation.set(invocation.call->at.polled, claimed.handle(0));
    }
  }

  EmptyTwins(const EmptyTwins&) = delete;
  EmptyTwins& operator=(const EmptyTwins&) = delete;

  // Open MPI may have replaced the twin.
  ~EmptyTwins() {
    for (const requests::Claim::Item& item : claimed_->items()) {
      if (!stands_in(item)) continue;
      item.operation->set_empty_twin(claimed_.handle(item.position));
      claimed_.set_handle(item.position, item.request);
    }
  }

 private:
  static bool stands_in(const requests::Claim::Item& item) {
    return item.operation->persistent() && item.operation->has_sent_direct();
  }

  const ClaimedRequests& claimed_;
};

}  // namespace mpimedic::guard::serve
