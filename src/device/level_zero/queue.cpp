#include "device/level_zero/queue.hpp"

#include <algorithm>
#include <memory>

namespace mpimedic::device::level_zero {
namespace {

// The driver puts a row pitch into a field of the copy engine's command, and aborts if it does not fit. That
// is 256 KiB on Xe-HPC; this allows for 16 bits with a sign. Width, height and slices it handles in software.
constexpr std::size_t max_row_pitch = INT16_MAX;

// Older loaders have no lists that keep order, so events do.
class ListQueue final : public dma::Queue {
 public:
  ListQueue(dma::Backend& backend, Gpu& gpu)
      : dma::Queue(backend, gpu), context_(gpu.its_driver().context()) {}

  ~ListQueue() override {
    if (list_ != nullptr) list_destroy.try_call(list_);
    for (void* event : events_) event_destroy.try_call(event);
    if (event_pool_ != nullptr) event_pool_destroy.try_call(event_pool_);
    if (bounce_buffer_ != 0) free_memory.try_call(context_, bounce_buffer_);
  }

  void open(Gpu& gpu) {
    const QueueDescription queue{.header = {}, .group = gpu.copy_group};
    list_create(context_, gpu.handle, &queue, &list_);
    const EventPoolDescription pool{.header = {}, .count = max_links};
    event_pool_create(context_, &pool, 1, &gpu.handle, &event_pool_);
    events_.reserve(max_links);
  }

  // There is no default queue, so no call leaves work in flight without saying so.
  bool follow_earlier_writes(const Allocation& /*allocation*/) override { return true; }

 private:
  void start_flat(const Box& box, dma::Direction /*direction*/) override {
    copy_flat.check(chain([&](int link) {
      return copy_flat.try_twice(list_, box.to.address, box.from.address, box.width, events_[link],
                                 link > 0 ? 1 : 0, event_before(link));
    }));
  }

  // The driver computes offsets in 32 bits.
  bool start_strided(const Box& box, dma::Direction /*direction*/) override {
    if (std::max(box.span_of(box.to), box.span_of(box.from)) > INT32_MAX) return false;
    const bool rows_are_far = std::max(box.to.row_pitch, box.from.row_pitch) > max_row_pitch;
    if (rows_are_far && (box.width > max_row_pitch || (box.rows > 1 && box.slices > 1))) return false;
    // Rows that lie far apart go as slices of one row.
    const bool rows_as_slices = rows_are_far && box.rows > 1;
    const auto narrow = [](std::size_t number) { return static_cast<std::uint32_t>(number); };
    const std::size_t depth = rows_as_slices ? box.rows : box.slices > 1 ? box.slices : 0;
    const Region region{
        .width = narrow(box.width), .height = rows_as_slices ? 1 : narrow(box.rows), .depth = narrow(depth)};
    const auto row_pitch = [&](const BoxEnd& end) {
      return narrow(rows_are_far ? box.width : end.row_pitch);
    };
    const auto slice_pitch = [&](const BoxEnd& end) {
      return narrow(rows_as_slices ? end.row_pitch : depth > 0 ? end.slice_pitch() : 0);
    };
    return chain([&](int link) {
             return copy_region.try_call(list_, box.to.address, &region, row_pitch(box.to),
                                         slice_pitch(box.to), box.from.address, &region, row_pitch(box.from),
                                         slice_pitch(box.from), events_[link], link > 0 ? 1 : 0,
                                         event_before(link));
           }) == success;
  }

  void** event_before(int link) { return link > 0 ? &events_[link - 1] : nullptr; }

  void arm(int link) override {
    if (link < std::ssize(events_)) return event_reset(events_[link]);
    const EventDescription description{.header = {}, .index = static_cast<std::uint32_t>(link)};
    void* event = nullptr;
    event_create(event_pool_, &description, &event);
    events_.push_back(event);
  }

  bool is_signalled(int link) override {
    const int result = event_query.try_call(events_[link]);
    if (result != not_ready) event_query.check(result);
    return result == success;
  }

  void wait_for(int link) override { event_wait.check(event_wait.try_call(events_[link], UINT64_MAX)); }

  dma::Pinned make_bounce_buffer() override {
    const HostMemoryDescription description;
    allocate_host(context_, &description, bounce_bytes, 0, &bounce_buffer_);
    return {bounce_buffer_, bounce_buffer_, bounce_bytes};
  }

  void* context_;
  void* list_ = nullptr;
  void* event_pool_ = nullptr;
  std::vector<void*> events_;
  std::uintptr_t bounce_buffer_ = 0;
};

}  // namespace

dma::Queue* new_queue(dma::Backend& backend, Gpu& gpu) {
  auto queue = std::make_unique<ListQueue>(backend, gpu);
  queue->open(gpu);
  return queue.release();
}

}  // namespace mpimedic::device::level_zero
