#include "memory.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "error.hpp"

namespace sim {
namespace {

constexpr size_t kHostPageBytes = 4096;

Arena::Block allocate_host(size_t bytes) {
  void* start = nullptr;
  require(posix_memalign(&start, kHostPageBytes, bytes) == 0, CUDA_ERROR_OUT_OF_MEMORY,
          "the host has no memory left");
  return {address_of(start), static_cast<std::byte*>(start)};
}

// The addresses of shared memory cannot map its file, since they may share a page with other allocations. So
// the CPU gets a copy, and what it changes is written back.
void exchange_with_cpu(Allocation& allocation, bool stays_open) {
  std::byte* visible = pointer_to(allocation.base);
  for (size_t i = 0; i < allocation.shown_to_cpu.size(); ++i) {
    if (visible[i] != allocation.shown_to_cpu[i]) allocation.contents[i] = visible[i];
  }
  allocation.shown_to_cpu.assign(allocation.contents,
                                 allocation.contents + (stays_open ? allocation.bytes : 0));
  std::ranges::copy(allocation.shown_to_cpu, visible);
}

}  // namespace

std::byte* Allocation::reach(CUdeviceptr address, size_t length) {
  const size_t offset = address - base;
  const size_t end = hidden() ? offset + length : 0;
  for (size_t piece = offset / kPoisonPieceBytes; piece * kPoisonPieceBytes < end; ++piece) {
    if (!untouched[piece]) continue;
    untouched[piece] = false;
    if (shared) {
      shared->touch(piece);
      continue;
    }
    const size_t start = piece * kPoisonPieceBytes;
    std::memset(contents + start, kCudaSimPoison, std::min(kPoisonPieceBytes, bytes - start));
  }
  return contents + offset;
}

const IpcName& Allocation::share() {
  if (shared) return shared->name();
  shared = std::make_unique<SharedContents>(bytes, device);
  for (size_t piece = 0; piece < untouched.size(); ++piece) {
    if (untouched[piece]) continue;
    const size_t start = piece * kPoisonPieceBytes;
    shared->touch(piece);
    std::memcpy(shared->data() + start, contents + start, std::min(kPoisonPieceBytes, bytes - start));
  }
  contents = shared->data();
  return shared->name();
}

Memory::Memory(int devices, size_t bytes_per_device, CudaSimCounters& counters)
    : devices_(devices, DeviceMemory{.free_bytes = bytes_per_device}), counters_(counters) {}

CUdeviceptr Memory::allocate(Kind kind, size_t bytes, CUdevice device, CUcontext context) {
  require_argument(bytes > 0, "an allocation of no bytes");
  DeviceMemory& owner = devices_[device];
  const bool on_gpu = kind != Kind::pinned;
  require(!on_gpu || bytes <= owner.free_bytes, CUDA_ERROR_OUT_OF_MEMORY,
          "the device is full; CUDA_SIM_MEMORY_MIB sets its size");
  Allocation& added =
      add(kind, on_gpu ? owner.arena(kind).take(bytes) : allocate_host(bytes), bytes, device, context);
  if (!added.hidden()) std::memset(added.contents, kCudaSimPoison, bytes);
  return added.base;
}

void Memory::register_host(CUdeviceptr base, size_t bytes, CUdevice device, CUcontext context) {
  require_argument(base != 0 && bytes > 0 && base + bytes > base, "an empty or impossible range");
  require_argument(!in_gpu_page(base) && !in_gpu_page(base + bytes - 1), "GPU memory cannot be registered");
  const auto next = allocations_.lower_bound(base);
  require(find(base) == nullptr && (next == allocations_.end() || next->first >= base + bytes),
          CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, "part of the range is pinned already");
  add(Kind::registered, {base, pointer_to(base)}, bytes, device, context);
}

CUdeviceptr Memory::import(const IpcName& name, CUdevice device, CUcontext context) {
  auto shared = std::make_unique<SharedContents>(name);
  for (auto& [base, other] : allocations_) {
    if (other.kind != Kind::imported || other.device != device) continue;
    const IpcName& known = other.shared->name();
    if (known.process != name.process || known.device != name.device) continue;
    require(other.context == context, CUDA_ERROR_INVALID_CONTEXT,
            "only one context of a device may open the handles of one process's device");
    if (known.token != name.token) continue;
    ++other.references;
    return base;
  }
  const CUdeviceptr base = devices_[device].plain.take(name.bytes).address;
  Allocation& added = add(Kind::imported, {base, shared->data()}, name.bytes, device, context);
  added.shared = std::move(shared);
  added.references = 1;
  return base;
}

Allocation& Memory::add(Kind kind, Arena::Block block, size_t bytes, CUdevice device, CUcontext context) {
  // Possible only if registered memory was freed, and the system has handed its addresses out again.
  if (allocations_.contains(block.address)) release(block.address);
  Allocation& added = allocations_[block.address];
  added.base = block.address;
  added.bytes = bytes;
  added.kind = kind;
  added.device = device;
  added.context = context;
  added.buffer_id = ++last_buffer_id_;
  added.contents = block.contents;
  if (added.hidden()) added.untouched.assign(round_up(bytes, kPoisonPieceBytes) / kPoisonPieceBytes, true);
  if (kind == Kind::imported) {
    ++counters_.live_ipc_mappings;
    return added;
  }
  ++counters_.allocations;
  if (added.on_gpu()) {
    counters_.device_allocations += kind == Kind::device ? 1 : 0;
    counters_.pool_allocations += kind == Kind::pool ? 1 : 0;
    counters_.managed_allocations += kind == Kind::managed ? 1 : 0;
    devices_[device].free_bytes -= bytes;
  } else {
    ++counters_.pinnings;
    counters_.pinned_bytes += bytes;
    counters_.peak_pinned_bytes = std::max(counters_.peak_pinned_bytes, counters_.pinned_bytes);
  }
  return added;
}

void Memory::release(CUdeviceptr base) {
  const Allocation gone = std::move(allocations_.extract(base).mapped());
  if (gone.on_gpu()) {
    devices_[gone.device].arena(gone.kind).give_back(base, gone.bytes);
    if (gone.kind == Kind::imported) {
      --counters_.live_ipc_mappings;
    } else {
      devices_[gone.device].free_bytes += gone.bytes;
    }
    return;
  }
  counters_.pinned_bytes -= gone.bytes;
  if (gone.kind == Kind::pinned) std::free(gone.contents);
}

void Memory::release_all_of(CUcontext context) {
  for (auto next = allocations_.begin(); next != allocations_.end();) {
    const Allocation& allocation = (next++)->second;
    if (allocation.context == context) release(allocation.base);
  }
}

Allocation* Memory::find(CUdeviceptr address) {
  auto entry = allocations_.upper_bound(address);
  if (entry == allocations_.begin()) return nullptr;
  Allocation& candidate = (--entry)->second;
  return address - candidate.base < candidate.bytes ? &candidate : nullptr;
}

void Memory::set_cpu_access(CUdeviceptr address, bool allowed) {
  Allocation* allocation = find(address);
  if (allocation == nullptr || !allocation->hidden()) return;
  allocation->reach(allocation->base, allocation->bytes);
  Arena& arena = devices_[allocation->device].arena(allocation->kind);
  if (allocation->shared) {
    arena.set_cpu_access(address, true);
    exchange_with_cpu(*allocation, allowed);
  }
  arena.set_cpu_access(address, allowed);
}

bool Memory::in_gpu_page(CUdeviceptr address) const {
  return std::ranges::any_of(devices_, [&](const DeviceMemory& device) {
    return device.plain.covers(address) || device.pool.covers(address) || device.managed.covers(address);
  });
}

}  // namespace sim
