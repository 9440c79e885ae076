// The functions of libze_loader.so.1, and the drivers and GPUs behind it.
#pragma once

#include <deque>
#include <span>
#include <string>
#include <vector>

#include "device/dma/backend.hpp"
#include "device/level_zero/api.hpp"
#include "device/library.hpp"

namespace mpimedic::device::level_zero {

inline constexpr const char* loader_soname = "libze_loader.so.1";

const char* name_of_result(int result);
// The driver has no other word for it.
inline constexpr std::array<int, 1> kernel_faults{device_lost};
inline constinit Library loader("libze_loader", name_of_result, kernel_faults);

template <class... Parameters>
using Uses = const Function<loader, int(Parameters...)>;

// Until this has succeeded, the loader may crash in any other call.
inline constinit Uses<std::uint32_t*, void**> get_drivers("zeDriverGet");
inline constinit Uses<void*, const char*, void**> extension_function("zeDriverGetExtensionFunctionAddress");
inline constinit Uses<int, void*, void**> translate_handle("zelLoaderTranslateHandle");
inline constinit Uses<void*, std::uint32_t*, void**> get_devices("zeDeviceGet");
inline constinit Uses<void*, DeviceProperties*> device_properties("zeDeviceGetProperties");
inline constinit Uses<void*, std::uint32_t*, QueueGroupProperties*> queue_groups(
    "zeDeviceGetCommandQueueGroupProperties");
inline constinit Uses<void*> device_synchronize("zeDeviceSynchronize");  // from version 1.14
inline constinit Uses<void*, const ContextDescription*, void**> context_create("zeContextCreate");
inline constinit Uses<void*, std::uintptr_t, AllocationProperties*, void**> allocation_properties(
    "zeMemGetAllocProperties");
inline constinit Uses<void*, std::uintptr_t, std::uintptr_t*, std::size_t*> address_range(
    "zeMemGetAddressRange");
inline constinit Uses<void*, const DeviceMemoryDescription*, std::size_t, std::size_t, void*, void**>
    allocate_device("zeMemAllocDevice");
inline constinit Uses<void*, const HostMemoryDescription*, std::size_t, std::size_t, std::uintptr_t*>
    allocate_host("zeMemAllocHost");
inline constinit Uses<void*, std::uintptr_t> free_memory("zeMemFree");
inline constinit Uses<void*, void*, const QueueDescription*, void**> list_create(
    "zeCommandListCreateImmediate");
inline constinit Uses<void*> list_destroy("zeCommandListDestroy");
inline constinit Uses<void*, std::uintptr_t, std::uintptr_t, std::size_t, void*, std::uint32_t, void**>
    copy_flat("zeCommandListAppendMemoryCopy");
inline constinit Uses<void*, std::uintptr_t, const Region*, std::uint32_t, std::uint32_t, std::uintptr_t,
                      const Region*, std::uint32_t, std::uint32_t, void*, std::uint32_t, void**>
    copy_region("zeCommandListAppendMemoryCopyRegion");
inline constinit Uses<void*, const EventPoolDescription*, std::uint32_t, void**, void**> event_pool_create(
    "zeEventPoolCreate");
inline constinit Uses<void*> event_pool_destroy("zeEventPoolDestroy");
inline constinit Uses<void*, const EventDescription*, void**> event_create("zeEventCreate");
inline constinit Uses<void*> event_destroy("zeEventDestroy");
inline constinit Uses<void*> event_reset("zeEventHostReset");
inline constinit Uses<void*> event_query("zeEventQueryStatus");
inline constinit Uses<void*, std::uint64_t> event_wait("zeEventHostSynchronize");
inline constinit Uses<void*, std::uintptr_t, IpcHandle*> ipc_export("zeMemGetIpcHandle");
inline constinit Uses<void*, void*, IpcHandle, unsigned, std::uintptr_t*> ipc_open("zeMemOpenIpcHandle");
inline constinit Uses<void*, std::uintptr_t> ipc_close("zeMemCloseIpcHandle");

// Only the probe calls these.
inline constinit Uses<unsigned> initialise("zeInit");
inline constinit Uses<void*, PciProperties*> pci_properties("zeDevicePciGetPropertiesExt");
inline constinit Uses<void*, const DeviceMemoryDescription*, const HostMemoryDescription*, std::size_t,
                      std::size_t, void*, void**>
    allocate_shared("zeMemAllocShared");

// The loader loads it.
inline constinit Library intel_driver("libze_intel_gpu", name_of_result, kernel_faults);
inline constinit const Function<intel_driver, int(int, DriverTable*)> driver_table(
    "zeGetDriverProcAddrTable");

struct Driver;

struct Gpu : dma::Gpu {
  void* handle = nullptr;
  std::uint32_t copy_group = 0;  // of command queues
  std::string name;

  Driver& its_driver() const { return *static_cast<Driver*>(driver); }
};

// One that has GPUs. The program's contexts are unknown, but Intel's driver shows each the others' memory.
struct Driver {
  void* handle = nullptr;
  std::vector<Gpu*> gpus;  // those that it lists, and not their tiles

  // Made at the first call, since a context lets the user's other processes trace this one.
  void* context();
  // For our own allocations, so that the self-test meets them as it would the program's.
  void* allocating_context();
  // Of a device or a tile. Memory of no device counts as the first GPU's.
  Gpu& gpu_with(void* device);

 private:
  std::atomic<void*> context_{nullptr}, allocating_context_{nullptr};
  std::mutex mutex_;
  std::deque<Gpu> known_;
};

bool loader_is_started();
// None until the program has started the loader.
std::span<Driver* const> drivers();

}  // namespace mpimedic::device::level_zero
