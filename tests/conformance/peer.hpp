// A second process with a context on device 0. It owns one allocation at a time, and does as the test says.
#pragma once

#include "fixture.hpp"

namespace conformance {

class Peer : public SecondProcess {
 public:
  struct Reply {
    CUipcMemHandle handle;
    CUdeviceptr address;
    CUuuid uuid;
    bool holds;
  };

  static int serve();

  // Allocates device memory and exports it, after writing a pattern to its first `filled` bytes.
  Reply share(size_t size, size_t filled, unsigned seed) const {
    return ask({Order::share, size, filled, seed});
  }
  void fill(size_t size, unsigned seed) const { ask({Order::fill, size, size, seed}); }
  bool holds(size_t size, unsigned seed) const { return ask({Order::compare, size, size, seed}).holds; }
  void free() const { ask({Order::free}); }

 private:
  struct Order {
    enum What : size_t { share, fill, compare, free } what;
    size_t size = 0, filled = 0, seed = 0;
  };

  Reply ask(const Order& order) const { return reply_to<Reply>(order); }
};

CUdeviceptr open_handle(const CUipcMemHandle& handle);

}  // namespace conformance
