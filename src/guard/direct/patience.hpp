// How long a send waits for its invitation. In a ping-pong or a halo exchange the receive is posted a moment
// later, but some receivers never invite, and some post only after this send has returned.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

namespace mpimedic::guard::direct {

class Patience {
 public:
  // Under half of what staging a message takes. Zero after waits in vain.
  std::chrono::nanoseconds for_message(std::int64_t bytes) {
    constexpr std::int64_t bytes_per_nanosecond = 8;
    if (skips_ == 0) return std::chrono::nanoseconds(bytes / bytes_per_nanosecond + 1);
    --skips_;
    return {};
  }

  void found() { misses_ = skips_ = 0; }

  // One miss is chance. From the second on, ever more sends do not wait.
  void waited_in_vain() {
    constexpr int most_misses = 8;
    misses_ = std::min(misses_ + 1, most_misses);
    if (misses_ > 1) skips_ = 1 << misses_;
  }

 private:
  int misses_ = 0;
  int skips_ = 0;
};

}  // namespace mpimedic::guard::direct
