#include "device/level_zero/backend.hpp"

#include <algorithm>

#include "device/level_zero/ipc.hpp"
#include "device/level_zero/queue.hpp"

namespace mpimedic::device::level_zero {
namespace {

const Gpu& own(const dma::Gpu& gpu) { return static_cast<const Gpu&>(gpu); }
const Gpu& gpu_in(const void* context) { return own(*static_cast<const dma::Gpu*>(context)); }

std::vector<const Gpu*> all_gpus() {
  std::vector<const Gpu*> gpus;
  for (const Driver* driver : drivers()) gpus.insert(gpus.end(), driver->gpus.begin(), driver->gpus.end());
  return gpus;
}

// The type is unknown for plain host memory, and for any once the loader has shut down.
AllocationProperties properties_at(std::uintptr_t address, Driver& driver, void** device) {
  AllocationProperties properties;
  const int result = allocation_properties.try_twice(driver.context(), address, &properties, device);
  if (result == uninitialized) return {};
  allocation_properties.check(result);
  return properties;
}

bool is_gpu_memory(const AllocationProperties& properties) {
  return properties.type == memory_device || properties.type == memory_shared;
}

// Calls one of the extensions of Intel's driver. That bypasses the loader, whose handle may be a wrapper.
template <class... Arguments>
bool extension_succeeds(const Driver& driver, const char* name, Arguments... arguments) {
  void* function = nullptr;
  void* handle = driver.handle;
  const int translated = translate_handle.try_twice(handle_type_driver, driver.handle, &handle);
  if ((translated != success && translated != no_such_call) ||
      extension_function.try_twice(driver.handle, name, &function) != success || function == nullptr)
    return false;
  const auto call = [&] {
    return reinterpret_cast<int (*)(void*, Arguments...)>(function)(handle, arguments...);
  };
  const int result = call();
  return result == success || call() == success;
}

}  // namespace

bool Backend::attach() { return loader.attach(loader_soname); }

// The loader is the same whichever driver is behind it.
std::string Backend::driver_file() const {
  return intel_driver.attach() ? intel_driver.file_of(driver_table.name())
                               : loader.file_of(initialise.name());
}

std::string Backend::visible_devices() const try {
  std::string names;
  for (const Gpu* gpu : all_gpus()) names += gpu->name + '\n';
  return names;
} catch (const Error&) {
  return {};
}

bool Backend::is_initialised() const { return loader_is_started(); }

// Nothing tells of the program's contexts.
bool Backend::process_has_context() const try { return !drivers().empty(); } catch (const Error&) {
  return false;
}

std::optional<Allocation> Backend::any_device() {
  return process_has_context() ? std::optional(allocation_on(*drivers().front()->gpus.front()))
                               : std::nullopt;
}

Allocation Backend::locate(std::uintptr_t address) {
  for (Driver* driver : drivers()) {
    void* device = nullptr;
    const AllocationProperties properties = properties_at(address, *driver, &device);
    if (!is_gpu_memory(properties)) continue;
    Allocation found =
        allocation_on(driver->gpu_with(device),
                      properties.type == memory_shared ? MemoryKind::managed : MemoryKind::device);
    std::size_t bytes = 0;
    const int result = address_range.try_twice(driver->context(), address, &found.begin, &bytes);
    // So the driver answers for a part of its own pool that has been freed. One that fails as a whole throws
    // here.
    if (result == unknown_error) return properties_at(address, *driver, nullptr), Allocation{};
    address_range.check(result);
    found.end = found.begin + bytes;
    // Early drivers give the address, which comes again. Later ones count, in 32 bits.
    found.id = properties.id <= UINT32_MAX ? properties.id + 1 : 0;
    return found;
  }
  return {};
}

bool Backend::says_host(std::uintptr_t address) const try {
  return std::ranges::none_of(
      drivers(), [&](Driver* driver) { return is_gpu_memory(properties_at(address, *driver, nullptr)); });
} catch (const Error&) {
  return false;
}

bool Backend::is_as_probed(const Allocation& allocation, AddressRange bytes) const {
  return AddressRange{allocation.begin, allocation.end}.holds(bytes.begin, bytes.end);
}

const char* Backend::wait_for_device(const Allocation* allocation) const {
  for (const Gpu* gpu : allocation != nullptr ? std::vector{&gpu_in(allocation->context)} : all_gpus()) {
    const int result = device_synchronize.try_twice(gpu->handle);
    // A new loader has the call, whatever its driver's age.
    if (result == no_such_call || result == unsupported_feature || result == uninitialized ||
        result == unsupported_version)
      return "with a Level Zero older than 1.14";
    device_synchronize.check(result);
  }
  return nullptr;
}

std::optional<SharedAllocation> Backend::share(const Allocation& allocation) const {
  return export_memory(allocation, gpu_in(allocation.context));
}

std::uintptr_t Backend::open_shared(const SharedAllocation& shared, const Context& context) const {
  return import_memory(shared, gpu_in(context.handle));
}

void Backend::close_shared(std::uintptr_t address, const Context& context) const {
  ipc_close.try_twice(gpu_in(context.handle).its_driver().context(), address);
}

void Backend::free_spare(const Allocation& allocation) const {
  free_memory.try_twice(gpu_in(allocation.context).its_driver().allocating_context(), allocation.begin);
}

dma::Queue* Backend::make_queue(dma::Gpu& gpu) { return new_queue(*this, static_cast<Gpu&>(gpu)); }

std::uintptr_t Backend::lock(void* memory, std::size_t bytes, const dma::Gpu& gpu) const {
  return extension_succeeds(own(gpu).its_driver(), "zexDriverImportExternalPointer", memory, bytes)
             ? reinterpret_cast<std::uintptr_t>(memory)
             : 0;
}

bool Backend::unlock(const dma::Pinned& pinned) const {
  return extension_succeeds(*static_cast<const Driver*>(pinned.driver), "zexDriverReleaseImportedPointer",
                            pinned.on_host);
}

// Only its management interface would tell, which the program has not started.
std::optional<std::size_t> Backend::free_bytes(const dma::Gpu& /*gpu*/) const { return std::nullopt; }

void* Backend::allocate_on(const dma::Gpu& gpu, std::size_t bytes) const try {
  const DeviceMemoryDescription description;
  void* address = nullptr;
  const int result = allocate_device.try_call(own(gpu).its_driver().allocating_context(), &description, bytes,
                                              0, own(gpu).handle, &address);
  return result == success ? address : nullptr;
} catch (const Error&) {
  return nullptr;
}

const char* Backend::load_driver() { return loader.load(loader_soname); }

std::optional<StartedDevice> Backend::start_device(int rank_on_node) {
  // That is how the loader says that no driver has found a device.
  if (const int result = initialise.try_call(init_gpu_only); result != uninitialized)
    initialise.check(result);
  const std::vector<const Gpu*> gpus = all_gpus();
  if (gpus.empty()) return std::nullopt;
  const int visible = static_cast<int>(gpus.size());
  const Gpu& gpu = *gpus[rank_on_node % visible];
  started_ = &gpu;
  PciProperties pci;
  const bool has_bus = pci_properties.try_call(gpu.handle, &pci) == success;
  return StartedDevice{visible, rank_on_node % visible, gpu.name,
                       has_bus ? pci_address(pci.domain, pci.bus, pci.device, pci.function) : ""};
}

void* Backend::allocate(MemoryKind kind, std::size_t bytes) const {
  if (kind != MemoryKind::managed)
    return kind == MemoryKind::device ? allocate_on(*started_, bytes) : nullptr;
  const DeviceMemoryDescription on_device;
  const HostMemoryDescription on_host;
  void* address = nullptr;
  const int result = allocate_shared.try_call(own(*started_).its_driver().allocating_context(), &on_device,
                                              &on_host, bytes, 0, own(*started_).handle, &address);
  return result == success ? address : nullptr;
}

}  // namespace mpimedic::device::level_zero
