#include "device/level_zero/queue.hpp"

#include <algorithm>
#include <memory>

namespace mpimedic::device::level_zero {
namespace {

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
    const auto narrow = [](std::size_t number) { return static_cast<std::uint32_t>(number); };
    const bool is_3d = box.slices > 1;
    const Region region{
        .width = narrow(box.width), .height = narrow(box.rows), .depth = is_3d ? narrow(box.slices) : 0};
    return chain([&](int link) {
             return copy_region.try_call(list_, box.to.address, &region, narrow(box.to.row_pitch),
                                         is_3d ? narrow(box.to.slice_pitch()) : 0, box.from.address, &region,
                                         narrow(box.from.row_pitch),
                                         is_3d ? narrow(box.from.slice_pitch()) : 0, events_[link],
                                         link > 0 ? 1 : 0, event_before(link));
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
