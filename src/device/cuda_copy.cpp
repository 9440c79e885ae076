// The guard's streams and copies.
#include <array>
#include <atomic>
#include <mutex>
#include <utility>

#include "device/cuda_driver.hpp"
#include "device/device.hpp"

namespace mpimedic::device {
namespace {

constinit std::atomic<std::uint32_t> resets{0};

// Streams between uses. A reset keeps a context's address but frees its streams, so they are filed under
// the context's id, which is never reused.
class IdleStreams {
 public:
  void* take(void* context, std::uint64_t id) {
    const std::lock_guard lock(mutex_);
    for (Entry& entry : entries_) {
      if (entry.context == context && entry.id != id) {
        entry = {};
        ++resets;
      }
      if (entry.stream != nullptr && entry.id == id) return std::exchange(entry, {}).stream;
    }
    return nullptr;
  }

  bool keep(void* context, std::uint64_t id, void* stream) {
    const std::lock_guard lock(mutex_);
    for (Entry& entry : entries_) {
      if (entry.stream != nullptr) continue;
      entry = {context, id, stream};
      return true;
    }
    return false;
  }

 private:
  struct Entry {
    void* context = nullptr;
    std::uint64_t id = 0;
    void* stream = nullptr;
  };

  std::mutex mutex_;
  std::array<Entry, 64> entries_{};
};

constinit IdleStreams idle_streams;

// Bounds the memory in which copies are remembered.
constexpr std::size_t max_in_flight = 4096;

cuda::Side2D side_2d(const BoxEnd& end) { return {.device = end.address, .pitch = end.row_pitch}; }

cuda::Side3D side_3d(const BoxEnd& end) {
  return {.device = end.address, .pitch = end.row_pitch, .height = end.rows_per_slice};
}

}  // namespace

std::uint32_t resets_noticed() { return resets.load(std::memory_order_relaxed); }

CopyQueue::CopyQueue(const Allocation& allocation) : scope_(allocation), ordinal_(allocation.ordinal) {
  reusable_ = cuda::context_id.try_call(scope_.context(), &context_id_) == cuda::success;
  if (reusable_) stream_ = idle_streams.take(scope_.context(), context_id_);
  // A blocking stream waits for the legacy default stream. There a cudaMemcpy or cudaMemset may still be
  // writing the buffer, although it has returned.
  if (stream_ == nullptr) cuda::stream_create(&stream_, cuda::stream_blocking);
}

CopyQueue::~CopyQueue() {
  // The host memory of a copy in flight is about to be reused.
  if (is_busy() && cuda::stream_synchronize.try_call(stream_) != cuda::success) reusable_ = false;
  if (!reusable_ || !idle_streams.keep(scope_.context(), context_id_, stream_))
    cuda::stream_destroy.try_call(stream_);
}

bool CopyQueue::serves(const Allocation& allocation) const {
  return allocation.context != nullptr ? allocation.context == scope_.context()
                                       : allocation.ordinal == ordinal_;
}

void CopyQueue::copy(const Box& box) {
  if (in_flight_.size() == max_in_flight) wait();
  in_flight_.push_back(box);
  enqueue(box);
}

void CopyQueue::enqueue(const Box& box) {
  if (box.slices > 1) {
    const cuda::Copy3D copy{side_3d(box.from), side_3d(box.to), box.width, box.rows, box.slices};
    cuda::copy_3d(&copy, stream_);
  } else if (box.rows > 1) {
    const cuda::Copy2D copy{side_2d(box.from), side_2d(box.to), box.width, box.rows};
    cuda::copy_2d(&copy, stream_);
  } else {
    cuda::copy_1d(box.to.address, box.from.address, box.width, stream_);
  }
}

// After a failed wait the copies may not have run, and a second wait alone would report them done. A fault of
// the program's own kernel cannot be lost this way: the driver repeats it for every later call.
void CopyQueue::wait() {
  if (is_busy() && cuda::stream_synchronize.try_call(stream_) != cuda::success) {
    for (const Box& box : in_flight_) enqueue(box);
    if (!blocks_in_flight_.empty()) enqueue(blocks_in_flight_);
    cuda::stream_synchronize.check(cuda::stream_synchronize.try_call(stream_));
  }
  in_flight_.clear();
  blocks_in_flight_ = {};
}

}  // namespace mpimedic::device
