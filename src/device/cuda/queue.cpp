#include "device/cuda/queue.hpp"

#include <array>
#include <mutex>
#include <unordered_set>
#include <utility>

#include "device/cuda/driver.hpp"
#include "device/cuda/pack_kernel.hpp"
#include "device/cuda/reduce_kernel.hpp"
#include "device/default_stream.hpp"

namespace mpimedic::device::cuda {
namespace {

constexpr StreamCalls<driver> stream_calls{stream_create, stream_destroy, stream_is_capturing, event_create,
                                           event_destroy, event_record,   event_query};

constinit std::atomic<std::uint32_t> lost_queues{0};

// The allocations on which cudaMemcpy and cudaMemset end before they return, since we have asked for that.
class SynchronousAllocations {
 public:
  static SynchronousAllocations& instance() {
    static SynchronousAllocations& all = *new SynchronousAllocations;
    return all;
  }

  bool contains(const Allocation& allocation) {
    const std::lock_guard lock(mutex_);
    return ids_.contains(allocation.id);
  }

  void add(const Allocation& allocation) {
    // Nothing tells which have been freed.
    constexpr std::size_t most = 1 << 16;
    const std::lock_guard lock(mutex_);
    if (ids_.size() == most) ids_.clear();
    ids_.insert(allocation.id);
  }

 private:
  std::mutex mutex_;
  std::unordered_set<std::uint64_t> ids_;
};

Side2D side_2d(const BoxEnd& end) { return {.device = end.address, .pitch = end.row_pitch}; }

Side3D side_3d(const BoxEnd& end) {
  return {.device = end.address, .pitch = end.row_pitch, .height = end.rows_per_slice};
}

class StreamQueue final : public Queue {
 public:
  StreamQueue(void* context, std::uint64_t context_id, int ordinal)
      : context_(context), context_id_(context_id), ordinal_(ordinal) {
    const Scope scope(context);
    // Otherwise our kernels would wait until every block of a long one had started. The driver clamps this.
    constexpr int most_urgent = -100;
    if (stream_create_with_priority.try_call(&stream_, stream_non_blocking, most_urgent) != success)
      stream_create(&stream_, stream_non_blocking);
  }

  // A reset keeps a context's address but frees its streams. Its id is never reused.
  static StreamQueue* take_idle(void* context, std::uint64_t id) {
    const std::lock_guard lock(idle_mutex);
    for (StreamQueue** link = &first_idle; *link != nullptr;) {
      StreamQueue* queue = *link;
      if (queue->context_ != context) {
        link = &queue->next_idle_;
        continue;
      }
      *link = queue->next_idle_;
      if (queue->context_id_ == id) return queue;
      delete queue;
      ++lost_queues;
    }
    return nullptr;
  }

  bool serves(const Allocation& allocation) const override {
    return allocation.context != nullptr ? allocation.context == context_ : allocation.ordinal == ordinal_;
  }

  // The attribute covers only later calls, so the first use waits. Memory without a context cannot have it,
  // and the context's own flag cannot be set without waiting for the device and breaking captures.
  bool follow_earlier_writes(const Allocation& allocation) override {
    const bool may_have_attribute = allocation.context != nullptr && allocation.id != 0;
    if (may_have_attribute ? SynchronousAllocations::instance().contains(allocation) : has_followed_)
      return true;
    const bool has_attribute = may_have_attribute && make_synchronous(allocation);
    has_followed_ = follow_default_stream() && follow_current_context();
    if (has_attribute) SynchronousAllocations::instance().add(allocation);
    return has_followed_;
  }

  void copy(std::span<const Box> boxes) override {
    const Scope scope(context_);
    is_busy_ = true;
    for (const Box& box : boxes) {
      if (box.slices > 1) {
        const Copy3D copy{side_3d(box.from), side_3d(box.to), box.width, box.rows, box.slices};
        copy_3d(&copy, stream_);
      } else if (box.rows > 1) {
        const Copy2D copy{side_2d(box.from), side_2d(box.to), box.width, box.rows};
        copy_2d(&copy, stream_);
      } else {
        copy_1d(box.to.address, box.from.address, box.width, stream_);
      }
    }
  }

  bool has_kernel() override {
    kernel_ = pack_kernel_of(context_, context_id_);
    return kernel_ != nullptr;
  }

  AddressRange open_to_kernel(std::uintptr_t address, std::uintptr_t past) const override {
    const Scope scope(context_);
    if (!kernels_can_use(address)) return {};
    Allocation owner;
    unsigned type = 0;
    std::size_t size = 0;
    static constexpr std::array attributes{attribute_memory_type, attribute_context, attribute_device_ordinal,
                                           attribute_range_start, attribute_range_size};
    std::array<void*, attributes.size()> values{&type, &owner.context, &owner.ordinal, &owner.begin, &size};
    if (pointer_attributes.try_call(attributes.size(), attributes.data(), values.data(), address) !=
            success ||
        (type == memory_device && !serves(owner))) {
      return {};
    }
    const AddressRange range{owner.begin, owner.begin + size};
    if (type != memory_device || owner.context != nullptr || is_in_pool(address)) return range;
    AddressRange mapped = mapping_around(address);
    while (mapped.end > address && mapped.end < std::min(past, range.end)) {
      const AddressRange next = mapping_around(mapped.end);
      if (!next.holds(mapped.end, mapped.end + 1) ||
          attribute_at(mapped.end, attribute_device_ordinal) != static_cast<std::uint64_t>(ordinal_))
        break;
      mapped.end = next.end;
    }
    return mapped;
  }

  bool copy_blocks(std::span<const Block> blocks) override {
    const Scope scope(context_);
    is_busy_ = true;
    return launch_pack_kernel(kernel_, blocks, stream_);
  }

  bool reduce(const ReductionStep& step) override {
    const Scope scope(context_);
    is_busy_ = true;
    return launch_reduce_kernel(step, context_, context_id_, stream_);
  }

  bool poll() override {
    if (!is_busy_) return true;
    const Scope scope(context_);
    const int result = stream_query.try_call(stream_);
    if (result == stream_api::not_ready) return false;
    stream_query.check(result);
    is_busy_ = false;
    return true;
  }

  void wait() override {
    if (!is_busy_) return;
    const Scope scope(context_);
    stream_synchronize.check(stream_synchronize.try_call(stream_));
    is_busy_ = false;
  }

 private:
  bool make_synchronous(const Allocation& allocation) const {
    const Scope scope(context_);
    const unsigned on = 1;
    return set_pointer_attribute.try_twice(&on, attribute_sync_memops, allocation.begin) == success;
  }

  bool follow_default_stream() {
    const Scope scope(context_);
    return marker_.wait();
  }

  // A cudaMemcpy to another device runs on the default stream of the one that is current.
  bool follow_current_context() const {
    Allocation current{.context = current_context()};
    if (current.context == nullptr || current.context == context_) return true;
    context_device(&current.ordinal);
    const OwnedQueue other = open_queue(current);
    return static_cast<StreamQueue&>(*other).follow_default_stream();
  }

  void release() override {
    has_followed_ = false;
    const bool is_sound = !is_busy_ || quietly_in(context_, [&] { return wait(), true; });
    // Also without a scope, since the memory of a copy in flight is about to be reused.
    if (!is_sound) stream_synchronize.try_call(stream_);
    if (is_sound && context_id_ != 0) {
      const std::lock_guard lock(idle_mutex);
      next_idle_ = std::exchange(first_idle, this);
      return;
    }
    quietly_in(context_, [&] { return marker_.destroy(), stream_destroy.try_call(stream_); });
    delete this;
  }

  static inline constinit std::mutex idle_mutex;
  static inline constinit StreamQueue* first_idle = nullptr;
  StreamQueue* next_idle_ = nullptr;

  void* context_;
  std::uint64_t context_id_;
  int ordinal_;
  void* stream_ = nullptr;
  void* kernel_ = nullptr;
  DefaultStreamMarker<stream_calls> marker_;
  bool has_followed_ = false;  // the default stream, in this use
  bool is_busy_ = false;
};

}  // namespace

OwnedQueue open_queue(const Allocation& allocation) {
  void* context = context_for(allocation);
  const std::uint64_t id = id_of(context);
  StreamQueue* idle = id != 0 ? StreamQueue::take_idle(context, id) : nullptr;
  return OwnedQueue(idle != nullptr ? idle : new StreamQueue(context, id, allocation.ordinal));
}

std::uint32_t queues_lost_to_resets() { return lost_queues.load(std::memory_order_relaxed); }

}  // namespace mpimedic::device::cuda
