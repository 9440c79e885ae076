#include "device/dma/backend.hpp"

#include <map>
#include <utility>

#include "device/dma/queue.hpp"

namespace mpimedic::device::dma {
namespace {

Gpu& gpu_with(const Allocation& allocation) { return *static_cast<Gpu*>(allocation.context); }

// The runtimes could tell too, but only under a lock that the program's own calls need.
struct AllPinned {
  static AllPinned& instance() {
    static AllPinned& all = *new AllPinned;
    return all;
  }

  std::mutex mutex;
  std::map<std::uintptr_t, Pinned, std::greater<>> by_address;
};

}  // namespace

// Any page may be a GPU's. A pitch must fit in 32 bits.
Capabilities Backend::capabilities() const {
  return {.address_granule = smallest_address_granule, .max_pitch = INT32_MAX, .needs_self_test = true};
}

std::optional<Allocation> Backend::current_device() {
  Gpu* gpu = last_used_.load(std::memory_order_acquire);
  return gpu != nullptr ? std::optional(allocation_on(*gpu)) : std::nullopt;
}

OwnedQueue Backend::queue_for(const Allocation& allocation) {
  Gpu& gpu = gpu_with(allocation);
  last_used_.store(&gpu, std::memory_order_release);
  Queue* idle = Queue::take_idle(gpu);
  return OwnedQueue(idle != nullptr ? idle : make_queue(gpu));
}

std::optional<Context> Backend::context_of(const Allocation& allocation) {
  return Context{this, allocation.context, reinterpret_cast<std::uintptr_t>(allocation.context)};
}

bool Backend::pin(void* memory, std::size_t bytes, const Allocation& near) const {
  const Gpu& gpu = gpu_with(near);
  const Pinned pinned{reinterpret_cast<std::uintptr_t>(memory), lock(memory, bytes, gpu), bytes, gpu.driver};
  if (pinned.on_gpu == 0) return false;
  AllPinned& all = AllPinned::instance();
  const std::lock_guard guard(all.mutex);
  all.by_address[pinned.on_host] = pinned;
  return true;
}

bool Backend::unpin(void* memory) const {
  AllPinned& all = AllPinned::instance();
  std::unique_lock guard(all.mutex);
  const auto entry = all.by_address.extract(reinterpret_cast<std::uintptr_t>(memory));
  guard.unlock();
  return entry.empty() || unlock(entry.mapped());
}

std::uintptr_t Backend::pinned_address(std::uintptr_t address, std::size_t bytes, const Gpu& gpu) const {
  AllPinned& all = AllPinned::instance();
  const std::lock_guard guard(all.mutex);
  const auto found = all.by_address.lower_bound(address);
  if (found == all.by_address.end()) return 0;
  const Pinned& pinned = found->second;
  const std::size_t offset = address - pinned.on_host;
  return pinned.driver == gpu.driver && offset < pinned.bytes && bytes <= pinned.bytes - offset
             ? pinned.on_gpu + offset
             : 0;
}

std::uint64_t Backend::gpu_of(const Allocation& allocation) const { return gpu_with(allocation).id; }

std::optional<Allocation> Backend::allocate_spare(std::size_t bytes, const Allocation& near) {
  // Enough for the self-test.
  constexpr std::size_t assumed_free = 512 << 10;
  Gpu& gpu = gpu_with(near);
  if (bytes > free_bytes(gpu).value_or(assumed_free) / 8) return std::nullopt;
  Allocation made = allocation_on(gpu, MemoryKind::device);
  made.begin = reinterpret_cast<std::uintptr_t>(allocate_on(gpu, bytes));
  return made.begin != 0 ? locate_spare(made) : std::nullopt;
}

void Backend::copy_and_wait(void* to, const void* from, std::size_t bytes) {
  const Box box{{reinterpret_cast<std::uintptr_t>(to)}, {reinterpret_cast<std::uintptr_t>(from)}, bytes};
  Allocation near = locate(box.to.address);
  if (!near.on_gpu()) near = locate(box.from.address);
  if (!near.on_gpu()) return copy_on_cpu(box);
  const OwnedQueue queue = queue_for(near);
  static_cast<Queue&>(*queue).take_managed_memory();
  queue->copy_and_wait({&box, 1});
}

}  // namespace mpimedic::device::dma
