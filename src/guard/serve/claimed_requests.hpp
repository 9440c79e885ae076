#pragma once

#include <algorithm>

#include "guard/requests/registry.hpp"

namespace mpimedic::guard::serve {

// Claims the requests of a call, in whichever of the three ways it takes them.
class ClaimedRequests {
 public:
  explicit ClaimedRequests(const Invocation& invocation)
      : by_value_(invocation.call->at.polled != none ? invocation.handle(invocation.call->at.polled) : 0),
        claim_(handles(invocation), count(invocation)) {}

  const requests::Claim& operator*() const { return claim_; }
  const requests::Claim* operator->() const { return &claim_; }

 private:
  void* handles(const Invocation& invocation) {
    const Roles& at = invocation.call->at;
    if (at.polled != none) return by_value_.address();
    return invocation.pointer(at.request != none ? at.request : at.requests);
  }

  std::size_t count(const Invocation& invocation) {
    const Roles& at = invocation.call->at;
    if (handles(invocation) == nullptr) return 0;
    return at.requests != none ? std::max(invocation.integer(at.count), 0) : 1;
  }

  abi::HandleSlot by_value_;
  requests::Claim claim_;
};

}  // namespace mpimedic::guard::serve
