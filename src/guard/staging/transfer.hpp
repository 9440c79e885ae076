// Moves runs between the program's memory and staged memory, in as few driver calls as their shape allows.
// It holds nothing of the thread's, so it can stay in flight after the call that began it.
#pragma once

#include <cstddef>
#include <cstdint>

#include "device/device.hpp"
#include "guard/datatype/layout.hpp"
#include "guard/process/activity.hpp"
#include "guard/staging/host_pool.hpp"

namespace mpimedic::guard {

// What is copied only to be checked does not count as staged.
enum class Direction { to_staging, to_program, to_check };

// False, with one line that says so, if its back end has failed the self-test. The first call runs that.
bool can_copy(const device::Allocation& allocation);

// For --wait-for-gpu, before the allocation is read or written; null stands for the thread's current device.
// Without that option it does nothing.
void wait_for_gpu_if_asked(const device::Allocation* allocation);

// Before another process reads or writes the allocation, since that cannot wait for this one's work. False if
// some is still running.
bool settle(const device::Allocation& allocation);

// Another rank has been seen to use the same GPU, which makes kernels dear.
void note_shared_gpu();

class Transfer {
 public:
  // Of one launch of the kernel that copies small blocks.
  static constexpr std::size_t max_blocks = 1 << 16;

  explicit Transfer(Direction direction)
      : direction_(direction == Direction::to_check ? Direction::to_staging : direction),
        is_counted_(direction != Direction::to_check) {}

  // Before each buffer. It saves a driver query, and keeps one copy from spanning two blocks of staged
  // memory. That may be on a GPU too, if all of the buffer lies in this allocation.
  void expect(const device::Allocation& allocation, bool is_staged_on_gpu = false) {
    flush_pending();
    is_staged_on_gpu_ = is_staged_on_gpu;
    allocation_ = allocation;
  }

  // The run's offsets count from `program` and from `staged`. It may touch any mix of allocations.
  void add(std::uintptr_t program, std::byte* staged, Run run);

  // Starts what has been added. Nothing more may be added until it has finished.
  void start();
  // Until `poll` gives true or `finish` returns, nothing is sure to have moved. Both start it if need be.
  bool poll();
  void finish();

 private:
  // Here a run's offsets are addresses.
  void flush_pending();
  void place(const Run& run);
  bool find_gpu_memory(std::int64_t address);
  void copy_with_cpu(const Run& run) const;
  void copy_with_driver(const Run& run);
  void list_boxes(const Run& run);
  void list_as_rows(const device::Box& flat);
  void list_blocks(const Run& run);
  bool kernel_can_have(const Run& run);
  device::Block* blocks() const { return reinterpret_cast<device::Block*>(block_list_.data()); }

  void submit_listed();
  bool listed_have_ended(bool wait);
  void start_queue();
  bool queue_has_ended(bool wait);

  Direction direction_;
  bool is_counted_;
  Run pending_;  // contiguous, and held back in case the next one continues it
  device::Allocation allocation_;
  bool is_staged_on_gpu_ = false;
  std::uintptr_t followed_allocation_ = 0;
  // Runs of small copies, held back until it is clear whether they are enough for a kernel.
  record::SmallVector<Run, 4> held_;
  std::int64_t small_copies_ = 0;
  bool uses_kernel_ = false;

  // The copies stay listed until they have ended, since a failed wait may have lost them.
  record::SmallVector<device::Box, 4> boxes_;
  HostBlock block_list_;  // pinned, for the kernel to read
  std::size_t block_count_ = 0;
  bool is_submitted_ = false;
  bool kernel_is_refused_ = false;
  device::AddressRange program_open_to_kernel_, staged_open_to_kernel_;
  device::Backend* backend_ = nullptr;
  std::optional<activity::Copying> copying_;
  device::OwnedQueue queue_;  // last, since it must end first
};

}  // namespace mpimedic::guard
