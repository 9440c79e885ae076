#include "device/cuda/backend.hpp"

#include <array>

#include "device/cuda/driver.hpp"
#include "device/cuda/queue.hpp"

namespace mpimedic::device::cuda {
namespace {

bool means_no_gpu_memory(int result) {
  return result == not_initialized || result == deinitialized || result == stub_library ||
         result == no_device;
}

// As `current_context`, but null where the driver has not started or fails.
void* context_if_any() {
  void* current = nullptr;
  return context_current.try_twice(&current) == success ? current : nullptr;
}

std::string name_of_device(int device) {
  std::array<char, 256> name{};
  device_name.try_call(name.data(), name.size() - 1, device);
  return name.data();
}

int allocate_mapped(void** address, std::size_t bytes) try {
  PhysicalProperties properties;
  context_device(&properties.location.id);
  std::size_t granule = 0;
  physical_granularity(&granule, &properties, granularity_minimum);
  bytes = (bytes + granule - 1) / granule * granule;
  std::uint64_t physical = 0;
  physical_create(&physical, bytes, &properties, 0);
  address_reserve(address, bytes, 0, nullptr, 0);
  address_map(*address, bytes, 0, physical, 0);
  const Access access{properties.location};
  return set_access.try_call(*address, bytes, &access, 1);
} catch (const Error& error) {
  return error.code;
}

}  // namespace

bool Backend::attach() { return driver.attach(driver_soname); }

std::string Backend::driver_file() const { return driver.file_of(initialise.name()); }

std::string Backend::visible_devices() const {
  std::string names;
  int count = 0;
  device_count.try_call(&count);
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    if (int device = 0; device_get.try_call(&device, ordinal) == success) names += name_of_device(device);
    names += '\n';
  }
  return names;
}

bool Backend::is_initialised() const {
  int count = 0;
  const int result = device_count.try_call(&count);
  return result == success || result == deinitialized;
}

bool Backend::thread_has_context() const { return context_if_any() != nullptr; }

bool Backend::process_has_context() const {
  if (thread_has_context()) return true;
  int count = 0;
  if (device_count.try_call(&count) != success) return false;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    int device = 0;
    if (device_get.try_call(&device, ordinal) == success && primary_context_active(device)) return true;
  }
  return false;
}

std::optional<Allocation> Backend::current_device() {
  Allocation current{.backend = this, .context = context_if_any()};
  const bool has_one = current.context != nullptr && context_device.try_twice(&current.ordinal) == success;
  return has_one ? std::optional(current) : std::nullopt;
}

Allocation Backend::locate(std::uintptr_t address) {
  Allocation found{this};
  unsigned type = 0;
  unsigned managed = 0;
  std::size_t size = 0;
  static constexpr std::array attributes{
      attribute_memory_type, attribute_is_managed, attribute_context,  attribute_device_ordinal,
      attribute_range_start, attribute_range_size, attribute_buffer_id};
  std::array<void*, attributes.size()> values{&type,        &managed, &found.context, &found.ordinal,
                                              &found.begin, &size,    &found.id};
  const auto query = [&] {
    return pointer_attributes.try_call(attributes.size(), attributes.data(), values.data(), address);
  };
  int result = query();
  if (result != success && !means_no_gpu_memory(result)) result = query();
  if (means_no_gpu_memory(result)) return {};
  pointer_attributes.check(result);

  if (managed != 0) {
    found.kind = MemoryKind::managed;
  } else if (type != memory_device) {
    return {};
  } else if (found.context != nullptr) {
    found.kind = MemoryKind::device;
  } else {
    found.kind = is_in_pool(address) ? MemoryKind::pool : MemoryKind::mapped;
  }
  found.end = found.begin + size;
  if (!found.holds(address)) {
    // No range is known, so the driver's own check of each copy must do.
    found.begin = address;
    found.end = UINTPTR_MAX;
  }
  return found;
}

// Managed memory has the type of device memory.
bool Backend::says_host(std::uintptr_t address) const {
  static constexpr Attribute attribute = attribute_memory_type;
  unsigned type = 0;
  void* value = &type;
  const int result = pointer_attributes.try_call(1, &attribute, &value, address);
  return result == success ? type < memory_device : means_no_gpu_memory(result);
}

// Transports share memory by its IPC or export handle, one piece at a time. A module's variable and another
// process's memory have no IPC handle, and the probe's pool and mapped memory cannot be exported.
bool Backend::is_as_probed(const Allocation& allocation, AddressRange bytes) const {
  if (allocation.end == UINTPTR_MAX || bytes.begin < allocation.begin || bytes.end > allocation.end)
    return false;
  const void* current = context_if_any();
  if (current == nullptr || (allocation.context != nullptr && allocation.context != current)) return false;
  if (allocation.kind == MemoryKind::managed) return true;
  if (allocation.kind == MemoryKind::device) return attribute_at(bytes.begin, attribute_ipc_capable) != 0;
  int device = 0;
  return context_device.try_call(&device) == success && device == allocation.ordinal &&
         attribute_at(bytes.begin, attribute_handle_types) == 0 &&
         (allocation.kind == MemoryKind::pool || mapping_around(bytes.begin).holds(bytes.begin, bytes.end));
}

OwnedQueue Backend::queue_for(const Allocation& allocation) { return open_queue(allocation); }

const char* Backend::wait_for_device(const Allocation* allocation) const {
  std::optional<Scope> scope;
  if (allocation != nullptr) scope.emplace(context_for(*allocation));
  if (!scope && !thread_has_context()) return nullptr;
  const int result = context_synchronize.try_twice();
  if (result == capture_unsupported || result == capture_invalidated) return during_graph_capture;
  context_synchronize.check(result);
  return nullptr;
}

std::optional<Context> Backend::context_of(const Allocation& allocation) try {
  void* context = context_for(allocation);
  return Context{this, context, id_of(context)};
} catch (const Error&) {
  return std::nullopt;
}

// Our own memory is registered, not the driver's allocated, so that it outlives a reset of the device.
bool Backend::pin(void* memory, std::size_t bytes, const Allocation& near) const try {
  const Scope scope(context_for(near));
  return host_register.try_call(memory, bytes, host_register_portable) == success;
} catch (const Error&) {
  return false;
}

// The memory tells its context, since one that we remembered may have been destroyed.
bool Backend::unpin(void* memory) const {
  static constexpr std::array attributes{attribute_memory_type, attribute_context};
  unsigned type = 0;
  void* context = nullptr;
  std::array<void*, attributes.size()> values{&type, static_cast<void*>(&context)};
  if (pointer_attributes.try_twice(attributes.size(), attributes.data(), values.data(),
                                   reinterpret_cast<std::uintptr_t>(memory)) != success)
    return false;
  return type == 0 || quietly_in(context, [&] {
           const int result = host_unregister.try_twice(memory);
           return result == success || result == host_memory_not_registered;
         });
}

std::uint32_t Backend::resets_noticed() const { return queues_lost_to_resets(); }

std::uint64_t Backend::gpu_of(const Allocation& allocation) const {
  static constinit std::array<std::atomic<std::uint64_t>, max_devices> known{};
  if (allocation.ordinal < 0 || allocation.ordinal >= max_devices) return 0;
  std::atomic<std::uint64_t>& gpu = known[allocation.ordinal];
  int device = 0;
  if (Uuid uuid{}; gpu == 0 && device_get.try_twice(&device, allocation.ordinal) == success &&
                   device_uuid.try_twice(&uuid, device) == success)
    gpu = id_from_uuid(uuid.words);
  return gpu;
}

std::optional<SharedAllocation> Backend::share(const Allocation& allocation) const {
  if (allocation.kind != MemoryKind::device || allocation.end == UINTPTR_MAX) return std::nullopt;
  return quietly_in(allocation.context, [&]() -> std::optional<SharedAllocation> {
    IpcHandle handle{};
    if (ipc_export.try_call(&handle, allocation.begin) != success) return std::nullopt;
    return SharedAllocation{handle.words, vendor(), allocation.end - allocation.begin};
  });
}

std::uintptr_t Backend::open_shared(const SharedAllocation& shared, const Context& context) const {
  return quietly_in(context.handle, [&]() -> std::uintptr_t {
    std::uintptr_t address = 0;
    return ipc_open.try_call(&address, {shared.handle}, ipc_lazy_peer_access) == success ? address : 0;
  });
}

// After a reset the mapping is gone, and its address may be another's.
void Backend::close_shared(std::uintptr_t address, const Context& context) const {
  if (id_of(context.handle) == context.id)
    quietly_in(context.handle, [&] { return ipc_close.try_twice(address); });
}

std::optional<Allocation> Backend::allocate_spare(std::size_t bytes, const Allocation& near) try {
  void* context = context_for(near);
  const Scope scope(context);
  std::size_t free = 0;
  std::size_t total = 0;
  void* address = nullptr;
  memory_info(&free, &total);
  if (bytes > free / 8 || allocate_device.try_call(&address, bytes) != success) return std::nullopt;
  return locate_spare(
      {.backend = this, .begin = reinterpret_cast<std::uintptr_t>(address), .context = context});
} catch (const Error&) {
  return std::nullopt;
}

void Backend::free_spare(const Allocation& allocation) const {
  quietly_in(allocation.context, [&] { return free_device.try_twice(allocation.begin); });
}

const char* Backend::load_driver() { return driver.load(driver_soname); }

std::optional<StartedDevice> Backend::start_device(int rank_on_node) {
  StartedDevice started;
  initialise(0);
  device_count(&started.visible);
  if (started.visible == 0) return std::nullopt;
  started.ordinal = rank_on_node % started.visible;
  int device = 0;
  device_get(&device, started.ordinal);
  started.name = name_of_device(device);
  std::array<char, 32> bus{};
  device_bus.try_call(bus.data(), bus.size() - 1, device);
  started.bus = bus.data();
  void* context = nullptr;
  primary_context_retain(&context, device);
  context_set(context);
  return started;
}

void* Backend::allocate(MemoryKind kind, std::size_t bytes) const {
  void* address = nullptr;
  int result = no_such_call;
  if (kind == MemoryKind::device) result = allocate_device.try_call(&address, bytes);
  if (kind == MemoryKind::pool) result = allocate_from_pool.try_call(&address, bytes, nullptr);
  if (kind == MemoryKind::mapped) result = allocate_mapped(&address, bytes);
  if (kind == MemoryKind::managed) result = allocate_managed.try_call(&address, bytes, attach_global);
  return result == success && context_synchronize.try_call() == success ? address : nullptr;
}

void Backend::copy_and_wait(void* to, const void* from, std::size_t bytes) {
  copy_blocking(to, from, bytes);
  context_synchronize();
}

}  // namespace mpimedic::device::cuda
