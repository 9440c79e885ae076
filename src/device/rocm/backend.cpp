#include "device/rocm/backend.hpp"

#include <strings.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <span>
#include <unordered_map>

#include "device/host_memory.hpp"
#include "device/rocm/hip.hpp"
#include "device/rocm/queue.hpp"

namespace mpimedic::device::rocm {
namespace {

Agent agent_of(const dma::Gpu& gpu) { return static_cast<const Gpu&>(gpu).agent; }

// HSA does not number its allocations, but it tells when one is freed.
class AllocationIds {
 public:
  // 0 for memory of which HSA would not tell that.
  static std::uint64_t of(std::uintptr_t base) {
    AllocationIds& all = instance();
    std::unique_lock lock(all.mutex_);
    const auto [entry, is_new] = all.by_base_.try_emplace(base, all.last_ + 1);
    const std::uint64_t id = entry->second;
    if (!is_new) return id;
    ++all.last_;
    lock.unlock();
    if (on_deallocation.try_twice(base, forget, nullptr) == success) return id;
    forget(reinterpret_cast<void*>(base), nullptr);
    return 0;
  }

 private:
  static AllocationIds& instance() {
    static AllocationIds& all = *new AllocationIds;
    return all;
  }

  static void forget(void* base, void* /*data*/) {
    AllocationIds& all = instance();
    const std::lock_guard lock(all.mutex_);
    all.by_base_.erase(reinterpret_cast<std::uintptr_t>(base));
  }

  std::mutex mutex_;
  std::unordered_map<std::uintptr_t, std::uint64_t> by_base_;
  std::uint64_t last_ = 0;
};

// ROCm 7 reserves the addresses of managed memory, and ROCm 6 knows nothing of what hipMemMap has mapped.
bool is_plain_host_memory(const PointerInfo& info, std::uintptr_t address) {
  if (info.type == pointer_unknown) return !hip::library.is_attached() || cpu_can_read(address);
  return info.type == pointer_locked || (info.type == pointer_reserved && cpu_can_read(address));
}

// ROCm 7 gives a mapping's size, but calls any address in it its base.
std::uintptr_t end_of_mapping(const PointerInfo& known) {
  const auto is_beyond = [&](std::uintptr_t page) {
    PointerInfo info;
    pointer_info(page * smallest_address_granule, &info, nullptr, nullptr, nullptr);
    return info.type != known.type || info.owner != known.owner;
  };
  std::uintptr_t inside = known.agent_base / smallest_address_granule;
  std::uintptr_t beyond = inside + known.bytes / smallest_address_granule;
  for (std::uintptr_t page = beyond - 1; page > inside; page = inside + (beyond - inside) / 2)
    (is_beyond(page) ? beyond : inside) = page;
  return beyond * smallest_address_granule;
}

// Imported or mapped memory need not be open to the GPU that holds it, and that GPU may be hidden from us.
Gpu* gpu_that_reaches(std::uintptr_t address, const PointerInfo& known) {
  Gpu* owner = gpu_of_agent(known.owner);
  if (known.type == pointer_allocated) return owner;
  DeviceType type = device_gpu;
  if (owner == nullptr && known.owner != 0) agent_info.try_twice(known.owner, agent_device_type, &type);
  if (type == device_cpu) return nullptr;

  PointerInfo info;
  std::uint32_t count = 0;
  Agent* list = nullptr;
  pointer_info(address, &info, std::malloc, &count, &list);
  const std::unique_ptr<Agent, decltype(&std::free)> owned(list, std::free);
  const std::span<const Agent> agents(list, list != nullptr ? count : 0);
  if (std::ranges::find(agents, known.owner) != agents.end() && owner != nullptr) return owner;
  const auto other = std::ranges::find_if(agents, gpu_of_agent);
  return other != agents.end() ? gpu_of_agent(*other) : owner;
}

bool is_for_device_memory(Pool pool) {
  int segment = -1;
  unsigned flags = 0;
  bool can_allocate = false;
  return pool_info.try_twice(pool, pool_segment, &segment) == success && segment == segment_global &&
         pool_info.try_twice(pool, pool_global_flags, &flags) == success &&
         (flags & pool_coarse_grained) != 0 &&
         pool_info.try_twice(pool, pool_can_allocate, &can_allocate) == success && can_allocate;
}

}  // namespace

bool Backend::attach() {
  hip::library.attach();
  return hsa.attach(hsa_soname);
}

std::string Backend::driver_file() const { return hsa.file_of(initialise.name()); }

std::string Backend::visible_devices() const { return names_of_gpus(); }

bool Backend::is_initialised() const { return hsa_is_running(); }

// UCX starts HSA too, but loads no code.
bool Backend::process_has_context() const {
  return hsa_is_running() && (hip::library.is_attached() || has_executable().value_or(false)) && has_gpu();
}

std::optional<Allocation> Backend::any_device() {
  return process_has_context() ? std::optional(allocation_on(all_gpus().front())) : std::nullopt;
}

Allocation Backend::locate(std::uintptr_t address) {
  PointerInfo info;
  int result = pointer_info.try_call(address, &info, nullptr, nullptr, nullptr);
  if (result != success && result != not_initialized)
    result = pointer_info.try_call(address, &(info = {}), nullptr, nullptr, nullptr);
  if (result == not_initialized) return {};
  pointer_info.check(result);
  if (is_plain_host_memory(info, address)) return {};
  if (info.type == pointer_unknown) return locate_with_hip(address);
  Gpu* gpu = gpu_that_reaches(address, info);
  if (gpu == nullptr) return {};

  Allocation found =
      allocation_on(*gpu, info.type < pointer_reserved ? MemoryKind::device : MemoryKind::mapped);
  found.begin = info.agent_base;
  const bool has_true_base = info.type <= pointer_reserved || info.agent_base != address;
  found.end = has_true_base ? info.agent_base + info.bytes : end_of_mapping(info);
  if (info.type == pointer_allocated && found.holds(address)) found.id = AllocationIds::of(found.begin);
  return found;
}

// HIP names a partition by the bus of its whole GPU, which then does not tell which it is.
Allocation Backend::locate_with_hip(std::uintptr_t address) {
  const std::optional<hip::Mapping> mapping = hip::is_in_use() ? hip::mapping_around(address) : std::nullopt;
  if (!mapping) return {};
  const auto is_on_bus = [&](const Gpu& gpu) {
    return strncasecmp(gpu.bus.c_str(), mapping->bus.data(), gpu.bus.rfind('.')) == 0;
  };
  if (std::ranges::count_if(all_gpus(), is_on_bus) != 1) return {};
  Allocation found = allocation_on(*std::ranges::find_if(all_gpus(), is_on_bus), MemoryKind::mapped);
  found.begin = mapping->range.begin;
  found.end = mapping->range.end;
  return found;
}

bool Backend::says_host(std::uintptr_t address) const {
  PointerInfo info;
  const int result = pointer_info.try_call(address, &info, nullptr, nullptr, nullptr);
  return result == success ? is_plain_host_memory(info, address) : result == not_initialized;
}

// An MPI may ask HIP, to which OpenMP's memory is the host's.
bool Backend::is_as_probed(const Allocation& allocation, AddressRange bytes) const {
  return allocation.id != 0 && AddressRange{allocation.begin, allocation.end}.holds(bytes.begin, bytes.end) &&
         hip::is_in_use() && hip::is_on_current_device(bytes.begin);
}

const char* Backend::wait_for_device(const Allocation* allocation) const {
  if (hip::is_in_use())
    return hip::wait_for_device(allocation != nullptr ? allocation->begin : 0) ? nullptr
                                                                               : during_graph_capture;
  return hsa_is_running() && has_executable().value_or(true) ? "for kernels that run without HIP" : nullptr;
}

std::optional<SharedAllocation> Backend::share(const Allocation& allocation) const {
  IpcHandle handle{};
  SharedAllocation shared{.vendor = vendor(), .bytes = allocation.end - allocation.begin};
  if (allocation.id == 0 || ipc_create.try_call(allocation.begin, shared.bytes, &handle) != success)
    return std::nullopt;
  std::memcpy(shared.handle.data(), &handle, sizeof handle);
  return shared;
}

std::uintptr_t Backend::open_shared(const SharedAllocation& shared, const Context& context) const {
  IpcHandle handle{};
  std::memcpy(&handle, shared.handle.data(), sizeof handle);
  const Agent agent = agent_of(*static_cast<const dma::Gpu*>(context.handle));
  std::uintptr_t address = 0;
  return ipc_attach.try_call(&handle, shared.bytes, 1, &agent, &address) == success ? address : 0;
}

void Backend::close_shared(std::uintptr_t address, const Context& /*context*/) const {
  ipc_detach.try_twice(address);
}

void Backend::free_spare(const Allocation& allocation) const { pool_free.try_twice(allocation.begin); }

dma::Queue* Backend::make_queue(dma::Gpu& gpu) { return new_queue(*this, static_cast<Gpu&>(gpu)); }

std::uintptr_t Backend::lock(void* memory, std::size_t bytes, const dma::Gpu& /*gpu*/) const {
  std::uintptr_t on_gpu = 0;
  return memory_lock.try_call(memory, bytes, nullptr, 0, &on_gpu) == success ? on_gpu : 0;
}

bool Backend::unlock(const dma::Pinned& pinned) const {
  return memory_unlock.try_twice(pinned.on_host) == success;
}

std::optional<std::size_t> Backend::free_bytes(const dma::Gpu& gpu) const {
  std::uint64_t bytes = 0;
  return agent_info.try_twice(agent_of(gpu), agent_memory_available, &bytes) == success ? std::optional(bytes)
                                                                                        : std::nullopt;
}

void* Backend::allocate_on(const dma::Gpu& gpu, std::size_t bytes) const {
  void* address = nullptr;
  for_each_handle(
      [&](auto callback, void* data) { return iterate_pools.try_call(agent_of(gpu), callback, data); },
      [&](Pool pool) {
        return is_for_device_memory(pool) && pool_allocate.try_call(pool, bytes, 0, &address) == success;
      });
  return address;
}

// Where HIP is installed the probe uses it, as most programs do. It brings its own HSA.
const char* Backend::load_driver() {
  for (const char* soname : {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"}) {
    if (!hip::library.attach()) hip::library.load(soname);
  }
  return hsa.attach(hsa_soname) ? nullptr : hsa.load(hsa_soname);
}

// HIP hides and reorders GPUs by variables of its own, so its memory tells which one it took.
std::optional<StartedDevice> Backend::start_device(int rank_on_node) {
  StartedDevice started;
  if (hip::library.is_attached()) {
    const int result = hip::device_count.try_call(&started.visible);
    if (result != hip::no_device) hip::device_count.check(result);
    if (result == hip::no_device || started.visible == 0) return std::nullopt;
    started.ordinal = rank_on_node % started.visible;
    hip::set_device(started.ordinal);
    void* sample = nullptr;
    hip::allocate(&sample, 1);
    started_ = static_cast<const dma::Gpu*>(locate(reinterpret_cast<std::uintptr_t>(sample)).context);
    hip::release(reinterpret_cast<std::uintptr_t>(sample));
  } else {
    initialise();
    started.visible = static_cast<int>(all_gpus().size());
    if (started.visible == 0) return std::nullopt;
    started.ordinal = rank_on_node % started.visible;
    started_ = &all_gpus()[started.ordinal];
  }
  if (started_ == nullptr) throw Error{pointer_info.name(), 0, "it does not know HIP's memory"};
  started.name = static_cast<const Gpu*>(started_)->name;
  started.bus = static_cast<const Gpu*>(started_)->bus;
  return started;
}

void* Backend::allocate(MemoryKind kind, std::size_t bytes) const {
  if (kind != MemoryKind::device) return nullptr;
  if (!hip::library.is_attached()) return allocate_on(*started_, bytes);
  void* address = nullptr;
  return hip::allocate.try_call(&address, bytes) == hip::success ? address : nullptr;
}

}  // namespace mpimedic::device::rocm
