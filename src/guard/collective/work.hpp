// The copies and reductions that one rank makes for the others, between flat ranges of any kind of memory.
#pragma once

#include <vector>

#include "device/backend.hpp"

namespace mpimedic::guard::collective {

struct Address {
  std::uintptr_t value = 0;
  bool is_on_gpu = false;

  Address operator+(std::int64_t offset) const { return {value + offset, is_on_gpu}; }
};

class Work {
 public:
  explicit Work(const device::Allocation& near) : near_(near) {}

  void copy(Address to, Address from, std::size_t bytes);
  void reduce(const device::Reduction& reduction, std::vector<Address> to, std::vector<Address> from,
              std::size_t bytes);

  // Does all of it, with one wait if the GPU can.
  void finish();

 private:
  struct Reduction {
    device::Reduction what;
    std::vector<Address> to, from;
    std::size_t bytes;
  };

  void reduce_on_cpu(const Reduction& reduction);

  device::Allocation near_;
  std::vector<device::Box> boxes_;
  std::vector<Reduction> reductions_;
  device::OwnedQueue queue_;
};

}  // namespace mpimedic::guard::collective
