// Loading and launching the pack kernel.
#include "device/cuda_pack.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <mutex>

#include "device/cuda_driver.hpp"
#include "device/device.hpp"

namespace mpimedic::device {
namespace {

static_assert(sizeof(Block) == 24 && offsetof(Block, from) == 8 && offsetof(Block, bytes) == 16 &&
              offsetof(Block, unit) == 20);

// Where this is not so, any kernel makes all managed memory fault for the program's other threads.
bool host_may_use_managed_memory_meanwhile() {
  int device = 0;
  int allowed = 0;
  return cuda::context_device.try_twice(&device) == cuda::success &&
         cuda::device_attribute.try_twice(&allowed, cuda::concurrent_managed_access, device) ==
             cuda::success &&
         allowed != 0;
}

void* load_pack_kernel() {
  void* module = nullptr;
  void* kernel = nullptr;
  const bool loaded = host_may_use_managed_memory_meanwhile() &&
                      cuda::module_load.try_twice(&module, cuda::pack_ptx) == cuda::success &&
                      cuda::module_function.try_twice(&kernel, module, "mpimedic_pack") == cuda::success;
  return loaded ? kernel : nullptr;
}

// A module ends with its context, whose id is never reused. Null is remembered too, since compiling is slow.
class PackKernels {
 public:
  // The context must be current.
  void* of(void* context, std::uint64_t id) {
    const std::lock_guard lock(mutex_);
    for (Entry& entry : entries_) {
      if (entry.context != context && entry.context != nullptr) continue;
      if (entry.context == nullptr || entry.id != id) entry = {context, id, load_pack_kernel()};
      return entry.kernel;
    }
    return nullptr;
  }

  void give_up(std::uint64_t id) {
    const std::lock_guard lock(mutex_);
    for (Entry& entry : entries_) {
      if (entry.id == id) entry.kernel = nullptr;
    }
  }

 private:
  struct Entry {
    void* context = nullptr;
    std::uint64_t id = 0;
    void* kernel = nullptr;
  };

  std::mutex mutex_;
  std::array<Entry, 256> entries_{};
};

constinit PackKernels pack_kernels;

// About four units for each thread.
unsigned threads_per_row(std::span<const Block> blocks) {
  std::size_t units = 0;
  for (const Block& block : blocks) units += block.bytes >> std::countr_zero(block.unit);
  return std::bit_floor(std::clamp<std::size_t>(units / blocks.size() / 4, 1, 32));
}

}  // namespace

bool CopyQueue::load_kernel() {
  kernel_ = reusable_ ? pack_kernels.of(scope_.context(), context_id_) : nullptr;
  return kernel_ != nullptr;
}

AddressRange CopyQueue::open_to_kernel(std::uintptr_t address) const {
  std::uintptr_t for_kernels = 0;
  if (cuda::pointer_attribute.try_call(&for_kernels, cuda::attribute_device_pointer, address) !=
          cuda::success ||
      for_kernels != address) {
    return {};
  }
  Allocation owner;
  unsigned type = 0;
  std::size_t size = 0;
  static constexpr std::array attributes{cuda::attribute_memory_type, cuda::attribute_context,
                                         cuda::attribute_device_ordinal, cuda::attribute_range_start,
                                         cuda::attribute_range_size};
  std::array<void*, attributes.size()> values{&type, &owner.context, &owner.ordinal, &owner.begin, &size};
  if (cuda::pointer_attributes.try_call(attributes.size(), attributes.data(), values.data(), address) !=
          cuda::success ||
      (type == cuda::memory_device && !serves(owner))) {
    return {};
  }
  return {owner.begin, owner.begin + size};
}

void CopyQueue::copy(std::span<const Block> blocks) {
  if (blocks.empty()) return;
  if (!blocks_in_flight_.empty()) wait();
  blocks_in_flight_ = blocks;
  enqueue(blocks);
}

void CopyQueue::enqueue(std::span<const Block> blocks) {
  const Block* table = blocks.data();
  auto count = static_cast<unsigned>(blocks.size());
  std::array<void*, 2> parameters{static_cast<void*>(&table), &count};
  const unsigned lanes = threads_per_row(blocks);
  const unsigned rows = 128 / lanes;
  if (cuda::launch_kernel.try_twice(kernel_, (count + rows - 1) / rows, 1, 1, lanes, rows, 1, 0, stream_,
                                    parameters.data(), nullptr) == cuda::success) {
    return;
  }
  pack_kernels.give_up(context_id_);
  for (const Block& block : blocks) enqueue(Box{{block.to}, {block.from}, block.bytes});
}

}  // namespace mpimedic::device
