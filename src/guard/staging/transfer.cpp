#include "guard/staging/transfer.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "guard/process/activity.hpp"
#include "guard/process/failure.hpp"

namespace mpimedic::guard {
namespace {

// From estimates: a driver call takes as long as listing some hundred blocks or as moving 64 KiB, and a
// kernel on a shared GPU waits for its turn as long as 32 calls take.
constexpr std::int64_t small_copy_blocks = 512;
constexpr std::int64_t small_copy_bytes = 64 << 10;
constexpr std::int64_t copies_worth_a_kernel = 32;

bool can_be_rows(const Dimension& rows, std::int64_t width) {
  return rows.stride >= width && rows.stride <= device::max_pitch && rows.packed_stride <= device::max_pitch;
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

CopyShape largest_shape(const Run& run) {
  CopyShape best;
  const auto consider = [&](const CopyShape& shape) {
    if (shape.blocks() > best.blocks()) best = shape;
  };
  for (const Dimension& rows : run.dimensions) {
    if (!can_be_rows(rows, run.width)) continue;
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

}  // namespace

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

void Transfer::finish() {
  flush_pending();
  if (queue_) drain();
}

void Transfer::drain() {
  for (const Run& run : held_) copy_boxes(run);
  held_.clear();
  table_.launch(*queue_);
  queue_->wait();
  queue_.reset();
  table_ = {};
  small_copies_ = 0;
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
  if (queue_ && !queue_->serves(allocation_)) drain();
  if (!queue_) queue_.emplace(allocation_);

  const std::int64_t per_copy = largest_shape(run).blocks();
  if (per_copy >= small_copy_blocks || run.width * per_copy >= small_copy_bytes) return copy_boxes(run);
  if (small_copies_ >= copies_worth_a_kernel) return copy_small(run);
  held_.push_back(run);
  small_copies_ += run.blocks() / per_copy;
  if (small_copies_ < copies_worth_a_kernel) return;
  for (const Run& held : held_) copy_small(held);
  held_.clear();
}

void Transfer::copy_small(const Run& run) {
  if (!table_.add(*queue_, run, direction_ == Direction::to_program, allocation_)) return copy_boxes(run);
  activity::count_staged_bytes(run.width * run.blocks());
}

void Transfer::copy_boxes(const Run& run) {
  const CopyShape shape = largest_shape(run);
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
    queue_->copy(box);
    activity::count_staged_bytes(run.width * shape.blocks());
  });
}

void Transfer::copy_with_cpu(const Run& run) const {
  for_each_block(run, [&](std::int64_t to, std::int64_t from) {
    if (direction_ == Direction::to_staging) std::swap(to, from);
    std::memcpy(reinterpret_cast<void*>(to), reinterpret_cast<const void*>(from), run.width);
  });
}

}  // namespace mpimedic::guard
