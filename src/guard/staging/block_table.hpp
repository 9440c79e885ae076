// Gathers small blocks in pinned memory, so that one kernel copies them all.
#pragma once

#include "device/device.hpp"
#include "guard/datatype/layout.hpp"
#include "guard/staging/host_pool.hpp"

namespace mpimedic::guard {

// It serves one queue, and must outlive that queue's copies.
class BlockTable {
 public:
  static constexpr std::size_t capacity = 1 << 16;
  static constexpr std::int64_t widest_block = 1 << 10;  // a wider one is cut up, for more threads to share

  // The run's offsets are addresses. False, with nothing done, if the kernel cannot have this run.
  bool add(device::CopyQueue& queue, const Run& run, bool to_program, const device::Allocation& near);
  void launch(device::CopyQueue& queue);

 private:
  bool open(device::CopyQueue& queue, const device::Allocation& near);
  device::Block* blocks() const { return reinterpret_cast<device::Block*>(memory_.data()); }

  HostBlock memory_;
  std::size_t used_ = 0;
  bool refused_ = false;  // then it asks no more
  device::AddressRange program_, staged_;
};

}  // namespace mpimedic::guard
