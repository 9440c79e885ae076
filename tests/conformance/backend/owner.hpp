// A second process that owns one allocation of device 0 at a time, and does as the test says.
#pragma once

#include "area.hpp"
#include "conformance/second_process.hpp"
#include "device/self_test.hpp"

namespace conformance {

class Owner : public SecondProcess {
 public:
  static int serve();

  // Its first `filled` bytes get a pattern. The allocation before it is freed first.
  device::SharedAllocation share(std::size_t size, std::size_t filled, unsigned seed) const {
    return ask({Order::share, size, filled, seed}).shared;
  }
  // The same with memory from `Backend::allocate_spare`, which is not filled.
  device::SharedAllocation share_spare(std::size_t size) const { return ask({Order::spare, size}).shared; }
  std::uint64_t gpu() const { return ask({Order::compare}).gpu; }
  device::SharedSample sample() const { return ask({Order::sample}).sample; }
  void fill(std::size_t size, unsigned seed) const { ask({Order::fill, size, size, seed}); }
  bool holds(std::size_t size, unsigned seed) const { return ask({Order::compare, size, size, seed}).holds; }

 private:
  struct Order {
    enum What : std::size_t { share, spare, fill, compare, sample } what;
    std::size_t size = 0, filled = 0, seed = 0;
  };
  struct Reply {
    device::SharedAllocation shared;
    device::SharedSample sample;
    std::uint64_t gpu;
    bool holds;
  };

  Reply ask(const Order& order) const { return reply_to<Reply>(order); }
};

}  // namespace conformance
