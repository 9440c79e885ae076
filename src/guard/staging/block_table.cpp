#include "guard/staging/block_table.hpp"

#include <algorithm>
#include <utility>

#include "guard/process/failure.hpp"

namespace mpimedic::guard {
namespace {

bool kernel_reaches(const device::CopyQueue& queue, const Interval& bytes, device::AddressRange& known) {
  if (!known.holds(bytes.begin, bytes.end)) known = queue.open_to_kernel(bytes.begin);
  return known.holds(bytes.begin, bytes.end);
}

}  // namespace

bool BlockTable::open(device::CopyQueue& queue, const device::Allocation& near) {
  if (memory_.data() != nullptr) return true;
  constexpr std::size_t bytes = capacity * sizeof(device::Block);
  if (!queue.load_kernel() || attempt([&] { memory_ = host_pool().take(bytes, near); })) return false;
  const auto begin = reinterpret_cast<std::uintptr_t>(memory_.data());
  return queue.open_to_kernel(begin).holds(begin, begin + bytes);
}

bool BlockTable::add(device::CopyQueue& queue, const Run& run, bool to_program,
                     const device::Allocation& near) {
  // The driver refuses a copy that is out of bounds. A kernel would fault, and destroy the program's context.
  refused_ = refused_ || !kernel_reaches(queue, {run.packed_offset, run.packed_end()}, staged_) ||
             !kernel_reaches(queue, run.bounds(), program_) || !open(queue, near);
  if (refused_) return false;

  for_each_block(run, [&](std::uintptr_t to, std::uintptr_t from) {
    if (!to_program) std::swap(to, from);
    for (std::int64_t done = 0; done < run.width; done += widest_block) {
      if (used_ == capacity) {
        launch(queue);
        queue.wait();
      }
      blocks()[used_++] = {to + done, from + done,
                           static_cast<std::uint32_t>(std::min(widest_block, run.width - done))};
    }
  });
  return true;
}

void BlockTable::launch(device::CopyQueue& queue) { queue.copy({blocks(), std::exchange(used_, 0)}); }

}  // namespace mpimedic::guard
