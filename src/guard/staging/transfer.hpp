// Moves runs between the program's memory and staged memory, in as few driver calls as their shape allows.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "device/device.hpp"
#include "guard/datatype/layout.hpp"
#include "guard/staging/block_table.hpp"

namespace mpimedic::guard {

enum class Direction { to_staging, to_program };

class Transfer {
 public:
  explicit Transfer(Direction direction) : direction_(direction) {}

  // Before each buffer. It saves a driver query, and keeps one copy from spanning two blocks of staged
  // memory.
  void expect(const device::Allocation& allocation) {
    flush_pending();
    allocation_ = allocation;
  }

  // The run's offsets count from `program` and from `staged`. It may touch any mix of allocations.
  void add(std::uintptr_t program, std::byte* staged, Run run);

  // Until this returns, nothing is sure to have moved.
  void finish();

 private:
  // Here a run's offsets are addresses.
  void flush_pending();
  void place(const Run& run);
  void copy_with_driver(const Run& run);
  void copy_small(const Run& run);
  void copy_boxes(const Run& run);
  void drain();
  void copy_with_cpu(const Run& run) const;
  bool find_gpu_memory(std::int64_t address);

  Direction direction_;
  Run pending_;  // contiguous, and held back in case the next one continues it
  device::Allocation allocation_;
  // Runs of small copies, held back until it is clear whether they are enough for a kernel.
  record::SmallVector<Run, 4> held_;
  std::int64_t small_copies_ = 0;
  BlockTable table_;
  std::optional<device::CopyQueue> queue_;
};

}  // namespace mpimedic::guard
