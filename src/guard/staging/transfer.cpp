#include "guard/staging/transfer.hpp"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "device/self_test.hpp"
#include "guard/process/activity.hpp"
#include "guard/process/failure.hpp"
#include "guard/process/output.hpp"
#include "guard/process/settings.hpp"
#include "record/format.hpp"

namespace mpimedic::guard {
namespace {

// From estimates: a driver call takes as long as listing some hundred blocks or as moving 64 KiB.
constexpr std::int64_t small_copy_blocks = 512;
constexpr std::int64_t small_copy_bytes = 64 << 10;

constinit std::atomic<bool> gpu_is_shared{false};

// On an H100 a further copy takes 1.7 microseconds, and a kernel 10. On a shared one it waits 140 for its
// turn.
std::int64_t copies_worth_a_kernel(Direction direction) {
  if (gpu_is_shared.load(std::memory_order_relaxed)) return 80;
  return direction == Direction::to_program ? 16 : 32;
}

constexpr std::int64_t widest_block = 1 << 10;  // a wider one is cut up, for more threads to share
constexpr std::size_t max_boxes = 4096;         // bounds the list

bool can_be_rows(const Dimension& rows, std::int64_t width, std::int64_t max_pitch) {
  return rows.stride >= width && rows.stride <= max_pitch && rows.packed_stride <= max_pitch;
}

// The driver wants a slice to be a whole number of rows, on both sides.
bool can_be_slices(const Dimension& slices, const Dimension& rows) {
  return slices.stride % rows.stride == 0 && slices.stride / rows.stride >= rows.count &&
         slices.packed_stride % rows.packed_stride == 0 &&
         slices.packed_stride / rows.packed_stride >= rows.count;
}

// The dimensions that one driver call covers.
struct CopyShape {
  const Dimension* rows = nullptr;
  const Dimension* slices = nullptr;

  std::int64_t blocks() const {
    return (rows != nullptr ? rows->count : 1) * (slices != nullptr ? slices->count : 1);
  }
};

CopyShape largest_shape(const Run& run, const device::Backend& backend) {
  CopyShape best;
  const auto consider = [&](const CopyShape& shape) {
    if (shape.blocks() > best.blocks()) best = shape;
  };
  for (const Dimension& rows : run.dimensions) {
    if (!can_be_rows(rows, run.width, backend.capabilities().max_pitch)) continue;
    consider({&rows});
    for (const Dimension& slices : run.dimensions) {
      if (can_be_slices(slices, rows)) consider({&rows, &slices});
    }
  }
  return best;
}

device::BoxEnd box_end(std::int64_t address, const CopyShape& shape, std::int64_t Dimension::*stride) {
  device::BoxEnd end{static_cast<std::uintptr_t>(address)};
  if (shape.rows != nullptr) end.row_pitch = shape.rows->*stride;
  if (shape.rows != nullptr && shape.slices != nullptr)
    end.rows_per_slice = shape.slices->*stride / shape.rows->*stride;
  return end;
}

// As the queue's own, and the first time that its bound is reached it tells the user.
bool follow_earlier_writes(device::Queue& queue, const device::Allocation& allocation) {
  static constinit std::atomic<bool> has_told{false};
  if (queue.follow_earlier_writes(allocation)) return true;
  if (!has_told.exchange(true)) {
    write_note(
        Line("a message has gone ahead of work that kept the GPU's default stream busy for over a second; if "
             "that work writes the buffer, as a %s may, run with --wait-for-gpu",
             allocation.backend->vendor() == record::GpuVendor::amd ? "hipMemset" : "cudaMemset"));
  }
  return false;
}

}  // namespace

bool can_copy(const device::Allocation& allocation) {
  static constinit std::array<std::atomic<bool>, record::gpu_vendors.size()> has_told{};
  const char* fault = device::self_test_fault(allocation);
  const record::GpuVendor vendor = allocation.backend->vendor();
  if (fault != nullptr && !has_told[static_cast<int>(vendor)].exchange(true)) {
    write_record(event::Note{
        .cannot_stage = true,
        .text = Line("the test of mpimedic's own copies with %s failed (%s), so these GPU buffers go to MPI "
                     "as they are",
                     record::runtime_of(vendor), fault)});
  }
  return fault == nullptr;
}

void wait_for_gpu_if_asked(const device::Allocation* allocation) {
  if (const char* obstacle = settings().wait_for_gpu ? device::wait_for_device(allocation) : nullptr)
    throw Failure(Reason::unsupported, "--wait-for-gpu cannot wait %s; run without it", obstacle);
}

bool settle(const device::Allocation& allocation) {
  wait_for_gpu_if_asked(&allocation);
  return follow_earlier_writes(*allocation.backend->queue_for(allocation), allocation);
}

void note_shared_gpu() { gpu_is_shared.store(true, std::memory_order_relaxed); }

void Transfer::add(std::uintptr_t program, std::byte* staged, Run run) {
  run.offset += static_cast<std::int64_t>(program);
  run.packed_offset += reinterpret_cast<std::int64_t>(staged);
  if (!run.dimensions.empty()) return place(run);
  if (pending_.offset + pending_.width == run.offset && pending_.packed_end() == run.packed_offset) {
    pending_.width += run.width;
    return;
  }
  flush_pending();
  pending_ = std::move(run);
}

void Transfer::flush_pending() {
  if (pending_.width > 0) place(std::exchange(pending_, {}));
}

void Transfer::start() {
  flush_pending();
  if (queue_) start_queue();
}

bool Transfer::poll() {
  start();
  return !queue_ || queue_has_ended(false);
}

void Transfer::finish() {
  start();
  if (queue_) queue_has_ended(true);
}

bool Transfer::find_gpu_memory(std::int64_t address) {
  if (!allocation_.holds(address)) allocation_ = device::locate(address);
  return allocation_.on_gpu();
}

// A datatype can reach into several allocations, but one copy cannot: split until each part lies in one.
void Transfer::place(const Run& run) {
  const Interval bounds = run.bounds();
  const bool on_gpu = find_gpu_memory(bounds.begin);
  if (on_gpu && allocation_.holds(bounds.end - 1)) return copy_with_driver(run);
  if (!on_gpu && (run.dimensions.empty() || !find_gpu_memory(bounds.end - 1))) return copy_with_cpu(run);

  if (!run.dimensions.empty()) {
    const Dimension* widest = std::ranges::max_element(run.dimensions, {}, [](const Dimension& dimension) {
      return std::abs(dimension.stride) * (dimension.count - 1);
    });
    const std::size_t dimension = widest - run.dimensions.begin();
    const std::int64_t half = widest->count / 2;
    place(run.slice(dimension, 0, half));
    return place(run.slice(dimension, half, widest->count - half));
  }

  const device::Allocation first = allocation_;
  const std::int64_t inside = static_cast<std::int64_t>(first.end) - run.offset;
  if (!device::locate(first.end).on_gpu()) {
    throw Failure(Reason::bad_buffer,
                  "the buffer ends %ld bytes past its allocation of %lu bytes of %s memory",
                  run.width - inside, first.end - first.begin, name_of(first.kind));
  }
  copy_with_driver({run.offset, run.packed_offset, inside});
  place({run.offset + inside, run.packed_offset + inside, run.width - inside});
}

void Transfer::copy_with_driver(const Run& run) {
  if (queue_ && (backend_ != allocation_.backend || !queue_->serves(allocation_))) {
    start_queue();
    queue_has_ended(true);
  }
  if (!queue_) {
    if (!can_copy(allocation_))
      throw Failure(Reason::unsupported, "the datatype also reaches GPU memory that mpimedic cannot copy");
    wait_for_gpu_if_asked(&allocation_);
    backend_ = allocation_.backend;
    queue_ = backend_->queue_for(allocation_);
    if (is_counted_) copying_.emplace();
  }
  if (std::exchange(followed_allocation_, allocation_.begin) != allocation_.begin)
    follow_earlier_writes(*queue_, allocation_);
  if (is_counted_ && !is_staged_on_gpu_) activity::count_staged_bytes(run.width * run.blocks());

  const std::int64_t per_copy = largest_shape(run, *backend_).blocks();
  if (per_copy >= small_copy_blocks || run.width * per_copy >= small_copy_bytes ||
      !backend_->capabilities().has_kernels)
    return list_boxes(run);
  if (uses_kernel_) return list_blocks(run);
  held_.push_back(run);
  small_copies_ += run.blocks() / per_copy;
  uses_kernel_ = small_copies_ >= copies_worth_a_kernel(direction_);
  if (!uses_kernel_) return;
  for (const Run& held : held_) list_blocks(held);
  held_.clear();
}

// The driver refuses a copy that is out of bounds. A kernel would fault, and destroy the program's context.
bool Transfer::kernel_can_have(const Run& run) {
  const auto is_open = [&](const Interval& bytes, device::AddressRange& known) {
    if (!known.holds(bytes.begin, bytes.end)) known = queue_->open_to_kernel(bytes.begin, bytes.end);
    return known.holds(bytes.begin, bytes.end);
  };
  if (!is_open({run.packed_offset, run.packed_end()}, staged_open_to_kernel_) ||
      !is_open(run.bounds(), program_open_to_kernel_)) {
    return false;
  }
  if (blocks() != nullptr) return true;
  constexpr std::size_t bytes = max_blocks * sizeof(device::Block);
  if (!queue_->has_kernel() || attempt([&] { block_list_ = host_pool().take(bytes, allocation_); }))
    return false;
  const auto begin = reinterpret_cast<std::uintptr_t>(blocks());
  return queue_->open_to_kernel(begin, begin + bytes).holds(begin, begin + bytes);
}

void Transfer::list_blocks(const Run& run) {
  kernel_is_refused_ = kernel_is_refused_ || !kernel_can_have(run);
  if (kernel_is_refused_) return list_boxes(run);
  for_each_block(run, [&](std::uintptr_t to, std::uintptr_t from) {
    if (direction_ == Direction::to_staging) std::swap(to, from);
    for (std::int64_t done = 0; done < run.width; done += widest_block) {
      if (block_count_ == max_blocks) listed_have_ended(true);
      blocks()[block_count_++] = {to + done, from + done,
                                  static_cast<std::uint32_t>(std::min(widest_block, run.width - done))};
    }
  });
}

void Transfer::list_boxes(const Run& run) {
  const CopyShape shape = largest_shape(run, *backend_);
  Run origins{run.offset, run.packed_offset, run.width};
  for (const Dimension& dimension : run.dimensions) {
    if (&dimension != shape.rows && &dimension != shape.slices) origins.dimensions.push_back(dimension);
  }
  for_each_block(origins, [&](std::int64_t program, std::int64_t staged) {
    device::Box box{.to = box_end(staged, shape, &Dimension::packed_stride),
                    .from = box_end(program, shape, &Dimension::stride),
                    .width = static_cast<std::size_t>(run.width)};
    if (shape.rows != nullptr) box.rows = shape.rows->count;
    if (shape.slices != nullptr) box.slices = shape.slices->count;
    if (direction_ == Direction::to_program) std::swap(box.to, box.from);
    if (boxes_.size() >= max_boxes) listed_have_ended(true);
    const bool needs_compute_engine = direction_ == Direction::to_program && shape.rows == nullptr &&
                                      run.width < backend_->capabilities().smallest_flat_upload;
    needs_compute_engine ? list_as_rows(box) : boxes_.push_back(box);
  });
}

// Rows of one byte make up an odd length. A thousand of them cost as much as a call.
void Transfer::list_as_rows(const device::Box& flat) {
  const auto list = [&](std::size_t offset, std::size_t row, std::size_t rows) {
    if (row * rows > 0)
      boxes_.push_back({{flat.to.address + offset, row}, {flat.from.address + offset, row}, row, rows});
  };
  const std::size_t single_bytes = flat.width % 2 == 0 ? 0 : flat.width < 1024 ? flat.width : 3;
  list(0, (flat.width - single_bytes) / 2, 2);
  list(flat.width - single_bytes, 1, single_bytes);
}

void Transfer::submit_listed() {
  if (std::exchange(is_submitted_, true)) return;
  if (block_count_ > 0 && !queue_->copy_blocks(std::span(blocks(), block_count_))) {
    kernel_is_refused_ = true;
    for (const device::Block& block : std::span(blocks(), std::exchange(block_count_, 0)))
      boxes_.push_back({{block.to}, {block.from}, block.bytes});
  }
  if (!boxes_.empty()) queue_->copy(boxes_);
}

// After a failed wait the copies may not have run, and a second wait alone would report them done. A fault of
// the program's own kernel cannot be lost this way: the driver repeats it for every later call.
bool Transfer::listed_have_ended(bool wait) {
  submit_listed();
  try {
    if (wait) {
      queue_->wait();
    } else if (!queue_->poll()) {
      return false;
    }
  } catch (const device::Error&) {
    is_submitted_ = false;
    submit_listed();
    queue_->wait();
  }
  boxes_.clear();
  block_count_ = 0;
  is_submitted_ = false;
  return true;
}

void Transfer::start_queue() {
  for (const Run& run : held_) list_boxes(run);
  held_.clear();
  submit_listed();
}

bool Transfer::queue_has_ended(bool wait) {
  if (!listed_have_ended(wait)) return false;
  queue_.reset();
  copying_.reset();
  block_list_ = {};
  followed_allocation_ = 0;
  small_copies_ = 0;
  uses_kernel_ = kernel_is_refused_ = false;
  program_open_to_kernel_ = staged_open_to_kernel_ = {};
  return true;
}

void Transfer::copy_with_cpu(const Run& run) const {
  for_each_block(run, [&](std::int64_t to, std::int64_t from) {
    if (direction_ == Direction::to_staging) std::swap(to, from);
    std::memcpy(reinterpret_cast<void*>(to), reinterpret_cast<const void*>(from), run.width);
  });
}

}  // namespace mpimedic::guard
