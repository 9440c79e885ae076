#include "device/rocm/queue.hpp"

#include <algorithm>

#include "device/rocm/hip.hpp"

namespace mpimedic::device::rocm {
namespace {

using dma::Direction;

// The copy engine counts in words of this size.
constexpr std::size_t word = 4;

// Its address is rounded down to a word, and the rest is an offset, which must leave the row inside its
// pitch.
bool suits_engine(const Box& box, const BoxEnd& end) {
  return end.row_pitch % word == 0 && end.address % word + box.width <= end.row_pitch;
}

class SignalQueue final : public dma::Queue {
 public:
  SignalQueue(dma::Backend& backend, Gpu& gpu) : dma::Queue(backend, gpu), gpu_(gpu) {}

  ~SignalQueue() override {
    for (const Signal signal : signals_) signal_destroy.try_call(signal);
    if (bounce_buffer_ != 0) pool_free.try_twice(bounce_buffer_);
  }

  // Once for a device, however many buffers the call has there.
  bool follow_earlier_writes(const Allocation& allocation) override {
    if (has_followed_ || !hip::is_in_use()) return true;
    const std::optional<bool> has_ended = default_streams_.wait_for_writes_to(allocation.begin);
    has_followed_ = has_ended.value_or(false);
    return has_ended.value_or(true);
  }

 private:
  void begin_use() override { has_followed_ = false; }

  void start_flat(const Box& box, Direction direction) override {
    const Agent to = direction == Direction::to_host ? gpu_.cpu : gpu_.agent;
    const Agent from = direction == Direction::to_gpu ? gpu_.cpu : gpu_.agent;
    copy_flat.check(chain([&](int link) {
      return copy_flat.try_twice(box.to.address, to, box.from.address, from, box.width, link > 0 ? 1 : 0,
                                 signal_before(link), signals_[link]);
    }));
  }

  // Every fourth row of every fourth slice suits the engine, whatever the pitches are.
  bool start_strided(const Box& box, Direction direction) override {
    if (std::max({box.width, box.rows, box.slices}) > INT32_MAX) return false;
    const std::size_t step = suits_engine(box, box.to) && suits_engine(box, box.from) ? 1 : word;
    for (std::size_t slice = 0; slice < std::min(step, box.slices); ++slice) {
      for (std::size_t row = 0; row < std::min(step, box.rows); ++row) {
        if (!start_rect(box, direction, row, slice, step)) return false;
      }
    }
    return true;
  }

  // It is refused past the engine's limits, and where HSA_ENABLE_SDMA=0 has switched the engines off.
  bool start_rect(const Box& box, Direction direction, std::size_t row, std::size_t slice, std::size_t step) {
    const auto every_step = [&](std::size_t count) {
      return static_cast<std::uint32_t>((count + step - 1) / step);
    };
    const Dim3 range{static_cast<std::uint32_t>(box.width), every_step(box.rows - row),
                     every_step(box.slices - slice)};
    const auto side = [&](const BoxEnd& end) {
      const std::uintptr_t first = end.row_at(row, slice);
      return std::pair(PitchedPointer{first - first % word, end.row_pitch * step,
                                      range.z > 1 ? end.slice_pitch() * step : 0},
                       Dim3{static_cast<std::uint32_t>(first % word)});
    };
    const auto to = side(box.to);
    const auto from = side(box.from);
    const CopyDirection way = direction == Direction::to_gpu    ? host_to_device
                              : direction == Direction::to_host ? device_to_host
                                                                : device_to_device;
    return chain([&](int link) {
             return copy_rect.try_call(&to.first, &to.second, &from.first, &from.second, &range, gpu_.agent,
                                       way, link > 0 ? 1 : 0, signal_before(link), signals_[link]);
           }) == success;
  }

  const Signal* signal_before(int link) const { return link > 0 ? &signals_[link - 1] : nullptr; }

  void arm(int link) override {
    if (link < std::ssize(signals_)) return signal_store.try_call(signals_[link], 1);
    signals_.reserve(max_links);
    Signal signal = 0;
    signal_create(1, 0, nullptr, &signal);
    signals_.push_back(signal);
  }

  // A copy that fails leaves a negative value.
  static bool means_signalled(std::int64_t value) {
    if (value < 0) throw Error{copy_flat.name(), static_cast<int>(value), "the copy engine failed"};
    return value == 0;
  }

  bool is_signalled(int link) override { return means_signalled(signal_load.try_call(signals_[link])); }

  // It may return early.
  void wait_for(int link) override {
    while (
        !means_signalled(signal_wait.try_call(signals_[link], condition_less, 1, UINT64_MAX, wait_active))) {
    }
  }

  // From a pool of the host's, since it is needed most where locking is refused.
  dma::Pinned make_bounce_buffer() override {
    void* memory = nullptr;
    for_each_handle(
        [&](auto callback, void* data) { return iterate_pools.try_twice(gpu_.cpu, callback, data); },
        [&](Pool pool) { return pool_allocate.try_twice(pool, bounce_bytes, 0, &memory) == success; });
    if (memory == nullptr) throw Error{pool_allocate.name(), 1, "no host memory that the GPU can reach"};
    const auto address = reinterpret_cast<std::uintptr_t>(memory);
    const int result = allow_access.try_twice(1, &gpu_.agent, nullptr, address);
    if (result != success) pool_free.try_twice(address);
    allow_access.check(result);
    bounce_buffer_ = address;
    return {address, address, bounce_bytes};
  }

  Gpu& gpu_;
  std::vector<Signal> signals_;
  std::uintptr_t bounce_buffer_ = 0;
  hip::DefaultStreams default_streams_;
  bool has_followed_ = false;
};

}  // namespace

dma::Queue* new_queue(dma::Backend& backend, Gpu& gpu) { return new SignalQueue(backend, gpu); }

}  // namespace mpimedic::device::rocm
