// Start-up, contexts, and what the driver and its devices say about themselves.
#include <algorithm>
#include <cstdio>

#include "level_zero.hpp"

namespace sim {
namespace {

// With a count of 0 the caller asks how many there are.
template <class Item, class Describe>
void enumerate(uint32_t* count, Item* items, size_t available, Describe describe) {
  const bool asks_count = given(count) == 0;
  if (asks_count || *count > available) *count = available;
  for (uint32_t i = 0; !asks_count && items != nullptr && i < *count; ++i) describe(items[i], i);
}

// The caller's `stype` and `pNext` stay.
template <class Properties>
Properties& cleared(Properties* properties) {
  Properties fresh{};
  fresh.stype = given(properties).stype;
  fresh.pNext = properties->pNext;
  return *properties = fresh;
}

void list_drivers(uint32_t* count, ze_driver_handle_t* drivers) {
  enumerate(count, drivers, 1, [](ze_driver_handle_t& driver, uint32_t) { driver = the_driver(); });
}

ze_device_uuid_t uuid_of(int number) {
  ze_device_uuid_t uuid{"simulated Intel"};
  uuid.id[sizeof uuid.id - 1] = static_cast<std::uint8_t>(number);
  return uuid;
}

void create_context(LevelZero& state, ze_driver_handle_t driver, const ze_context_desc_t* description,
                    std::span<ze_device_handle_t> devices, ze_context_handle_t* context) {
  require_driver(driver);
  given(description);
  ZeContext created;
  for (ze_device_handle_t device : devices) created.devices.insert(state.device_of(device));
  if (devices.empty()) created.devices.insert(state.devices.begin(), state.devices.end());
  ze_context_handle_t& result = given(context);
  result = state.contexts.add(std::move(created));
  ++state.counters.contexts_created;
}

}  // namespace

extern "C" {

ze_result_t zeInit(uint32_t flags) {
  return early_ze_call(__func__, [&](LevelZero& state) {
    require(flags <= 3, ZE_RESULT_ERROR_INVALID_ENUMERATION, "unknown flags");
    require(flags == 0 || (flags & ZE_INIT_FLAG_GPU_ONLY) != 0, ZE_RESULT_ERROR_UNINITIALIZED,
            "there are only GPUs");
    state.start();
  });
}

ze_result_t zeInitDrivers(uint32_t* count, ze_driver_handle_t* drivers,
                          ze_init_driver_type_desc_t* description) {
  return early_ze_call(__func__, [&](LevelZero& state) {
    require((given(description).flags & ZE_INIT_DRIVER_TYPE_FLAG_GPU) != 0, ZE_RESULT_ERROR_UNINITIALIZED,
            "there are only GPUs");
    state.start();
    list_drivers(count, drivers);
  });
}

ze_result_t zeDriverGet(uint32_t* count, ze_driver_handle_t* drivers) {
  return ze_call(__func__, [&](LevelZero&) { list_drivers(count, drivers); });
}

ze_result_t zeDriverGetApiVersion(ze_driver_handle_t driver, uint32_t* version) {
  return ze_call(__func__, [&](LevelZero&) {
    require_driver(driver);
    given(version) = kApiVersion;
  });
}

ze_result_t zeDriverGetProperties(ze_driver_handle_t driver, ze_driver_properties_t* properties) {
  return ze_call(__func__, [&](LevelZero&) {
    require_driver(driver);
    cleared(properties).uuid = uuid_of(kMaxDevices);
    properties->driverVersion = 0x01030001;
  });
}

ze_result_t zeDriverGetIpcProperties(ze_driver_handle_t driver, ze_driver_ipc_properties_t* properties) {
  return ze_call(__func__, [&](LevelZero&) {
    require_driver(driver);
    given(properties).flags = ZE_IPC_PROPERTY_FLAG_MEMORY;
  });
}

ze_result_t zeDriverGetExtensionProperties(ze_driver_handle_t driver, uint32_t* count,
                                           ze_driver_extension_properties_t* extensions) {
  return ze_call(__func__, [&](LevelZero&) {
    require_driver(driver);
    enumerate(count, extensions, 1, [](auto& extension, uint32_t) {
      extension = {"ZE_extension_pci_properties", 0x10000};
    });
  });
}

ze_result_t zeDriverGetExtensionFunctionAddress(ze_driver_handle_t driver, const char* name,
                                                void** function) {
  return ze_call(__func__, [&](LevelZero&) {
    require_driver(driver);
    given(function) = nullptr;
#define ZE_SIM_OFFER(call, ...) \
  if (std::string_view(&given(name)) == #call) *function = reinterpret_cast<void*>(call);
    ZE_SIM_EXTENSION_CALLS(ZE_SIM_OFFER)
#undef ZE_SIM_OFFER
    require_argument(*function != nullptr, "no such extension is simulated");
  });
}

ze_result_t zeDeviceGet(ze_driver_handle_t driver, uint32_t* count, ze_device_handle_t* devices) {
  return ze_call(__func__, [&](LevelZero& state) {
    require_driver(driver);
    enumerate(count, devices, state.devices.size(),
              [&](auto& device, uint32_t i) { device = handle_of(state.devices[i]); });
  });
}

ze_result_t zeDeviceGetSubDevices(ze_device_handle_t device, uint32_t* count, ze_device_handle_t* /*tiles*/) {
  return ze_call(__func__, [&](LevelZero& state) {
    state.device_of(device);
    given(count) = 0;
  });
}

ze_result_t zeDeviceGetProperties(ze_device_handle_t device, ze_device_properties_t* properties) {
  return ze_call(__func__, [&](LevelZero& state) {
    ze_device_properties_t& all = cleared(properties);
    all.uuid = uuid_of(state.device_of(device));
    all.type = ZE_DEVICE_TYPE_GPU;
    all.vendorId = 0x8086;
    if (state.settings.cpu_access) all.flags = ZE_DEVICE_PROPERTY_FLAG_INTEGRATED;
    all.maxMemAllocSize = state.settings.bytes_per_device;
    all.maxHardwareContexts = 1 << 16;
    all.numThreadsPerEU = all.physicalEUSimdWidth = all.numEUsPerSubslice = 8;
    all.numSubslicesPerSlice = all.numSlices = all.timerResolution = 1;
    std::snprintf(all.name, sizeof all.name, "Simulated Intel GPU (mpimedic test double)");
  });
}

ze_result_t zeDeviceGetCommandQueueGroupProperties(ze_device_handle_t device, uint32_t* count,
                                                   ze_command_queue_group_properties_t* groups) {
  return ze_call(__func__, [&](LevelZero& state) {
    state.device_of(device);
    enumerate(count, groups, std::size(kQueueGroups), [](auto& group, uint32_t i) {
      group.flags = kQueueGroups[i].flags;
      group.maxMemoryFillPatternSize = kQueueGroups[i].longest_pattern;
      group.numQueues = 1;
    });
  });
}

ze_result_t zeDeviceGetMemoryProperties(ze_device_handle_t device, uint32_t* count,
                                        ze_device_memory_properties_t* memories) {
  return ze_call(__func__, [&](LevelZero& state) {
    state.device_of(device);
    enumerate(count, memories, 1, [&](auto& memory, uint32_t) {
      cleared(&memory).totalSize = state.settings.bytes_per_device;
      std::snprintf(memory.name, sizeof memory.name, "HBM");
    });
  });
}

ze_result_t zeDeviceGetMemoryAccessProperties(ze_device_handle_t device,
                                              ze_device_memory_access_properties_t* access) {
  return ze_call(__func__, [&](LevelZero& state) {
    constexpr uint32_t read_and_write = 1;
    state.device_of(device);
    cleared(access).hostAllocCapabilities = read_and_write;
    access->deviceAllocCapabilities = access->sharedSingleDeviceAllocCapabilities = read_and_write;
  });
}

ze_result_t zeDeviceCanAccessPeer(ze_device_handle_t device, ze_device_handle_t peer, std::uint8_t* can) {
  return ze_call(__func__, [&](LevelZero& state) {
    state.device_of(device);
    state.device_of(peer);
    given(can) = 1;
  });
}

ze_result_t zeDeviceGetStatus(ze_device_handle_t device) {
  return ze_call(__func__, [&](LevelZero& state) { state.device_of(device); });
}

ze_result_t zeDevicePciGetPropertiesExt(ze_device_handle_t device, ze_pci_ext_properties_t* properties) {
  return ze_call(__func__, [&](LevelZero& state) {
    cleared(properties).address.bus = 0x81 + state.device_of(device);
    properties->maxSpeed = {-1, -1, -1};
  });
}

ze_result_t zeContextCreate(ze_driver_handle_t driver, const ze_context_desc_t* description,
                            ze_context_handle_t* context) {
  return ze_call(__func__,
                 [&](LevelZero& state) { create_context(state, driver, description, {}, context); });
}

ze_result_t zeContextCreateEx(ze_driver_handle_t driver, const ze_context_desc_t* description, uint32_t count,
                              ze_device_handle_t* devices, ze_context_handle_t* context) {
  return ze_call(__func__, [&](LevelZero& state) {
    require(devices != nullptr || count == 0, ZE_RESULT_ERROR_INVALID_SIZE, "the devices are missing");
    create_context(state, driver, description, {devices, count}, context);
  });
}

// As in Intel's driver, what was made in the context stays.
ze_result_t zeContextDestroy(ze_context_handle_t context) {
  return ze_call(__func__, [&](LevelZero& state) { state.contexts.remove(context); });
}

ze_result_t zeContextGetStatus(ze_context_handle_t context) {
  return ze_call(__func__, [&](LevelZero& state) { state.contexts.at(context); });
}

}  // extern "C"
}  // namespace sim
