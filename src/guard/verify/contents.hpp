// The bytes that a call reads or writes, wherever they lie.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "guard/staging/operand.hpp"

namespace mpimedic::guard::verify {

// One buffer of one call. It outlives the call's arguments and its datatype.
class Contents {
 public:
  // Its blocks that MPI may write, or else those that it only reads.
  Contents(const Invocation& invocation, const Buffer& buffer, bool written);

  bool empty() const { return runs_.empty(); }
  const std::optional<device::Allocation>& gpu_memory() const { return gpu_memory_; }
  // Drivers give out pinned memory in mappings of its own.
  bool may_be_pinned() const { return !device::surely_host(runs_.front().offset); }

  // Ascending, and apart. None for a buffer of very many pieces.
  std::vector<Interval> intervals() const;
  // Of the bytes as they are now. Nothing if they have been freed. It waits for no work on the GPU.
  std::optional<std::size_t> hash() const;

 private:
  std::vector<Run> runs_;  // their offsets are addresses
  std::int64_t bytes_ = 0;
  std::optional<device::Allocation> gpu_memory_;
};

}  // namespace mpimedic::guard::verify
