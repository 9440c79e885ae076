// Level Zero's types and constants, under Intel's names, so that the build needs no SDK. Those in a table
// called NEWER are not in the headers of loader 1.8. Where a header has an enum, a field here is a number.
#pragma once

#include <cstddef>
#include <cstdint>

#define ZE_SIM_RESULTS(X)                                       \
  X(ZE_RESULT_SUCCESS, 0)                                       \
  X(ZE_RESULT_NOT_READY, 1)                                     \
  X(ZE_RESULT_ERROR_DEVICE_LOST, 0x70000001)                    \
  X(ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY, 0x70000002)             \
  X(ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY, 0x70000003)           \
  X(ZE_RESULT_ERROR_UNINITIALIZED, 0x78000001)                  \
  X(ZE_RESULT_ERROR_UNSUPPORTED_VERSION, 0x78000002)            \
  X(ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, 0x78000003)            \
  X(ZE_RESULT_ERROR_INVALID_ARGUMENT, 0x78000004)               \
  X(ZE_RESULT_ERROR_INVALID_NULL_HANDLE, 0x78000005)            \
  X(ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE, 0x78000006)           \
  X(ZE_RESULT_ERROR_INVALID_NULL_POINTER, 0x78000007)           \
  X(ZE_RESULT_ERROR_INVALID_SIZE, 0x78000008)                   \
  X(ZE_RESULT_ERROR_UNSUPPORTED_SIZE, 0x78000009)               \
  X(ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT, 0x7800000a)          \
  X(ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT, 0x7800000b) \
  X(ZE_RESULT_ERROR_INVALID_ENUMERATION, 0x7800000c)            \
  X(ZE_RESULT_ERROR_INVALID_COMMAND_LIST_TYPE, 0x78000019)      \
  X(ZE_RESULT_ERROR_OVERLAPPING_REGIONS, 0x7800001a)            \
  X(ZE_RESULT_ERROR_UNKNOWN, 0x7ffffffe)

#define ZE_SIM_CONSTANTS(X)                                \
  X(ZE_INIT_FLAG_GPU_ONLY, 1)                              \
  X(ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES, 0x1)              \
  X(ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES, 0x3)              \
  X(ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES, 0x6) \
  X(ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES, 0x7)       \
  X(ZE_STRUCTURE_TYPE_CONTEXT_DESC, 0xd)                   \
  X(ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC, 0xe)             \
  X(ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC, 0xf)              \
  X(ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, 0x10)               \
  X(ZE_STRUCTURE_TYPE_EVENT_DESC, 0x11)                    \
  X(ZE_STRUCTURE_TYPE_FENCE_DESC, 0x12)                    \
  X(ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC, 0x15)         \
  X(ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC, 0x16)           \
  X(ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES, 0x17)  \
  X(ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES, 0x10008)         \
  X(ZE_DEVICE_TYPE_GPU, 1)                                 \
  X(ZE_DEVICE_PROPERTY_FLAG_INTEGRATED, 1)                 \
  X(ZE_IPC_PROPERTY_FLAG_MEMORY, 1)                        \
  X(ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE, 1)       \
  X(ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY, 2)          \
  X(ZE_COMMAND_QUEUE_MODE_DEFAULT, 0)                      \
  X(ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS, 1)                  \
  X(ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS, 2)                 \
  X(ZE_EVENT_POOL_FLAG_HOST_VISIBLE, 1)                    \
  X(ZE_EVENT_SCOPE_FLAG_HOST, 4)                           \
  X(ZE_FENCE_FLAG_SIGNALED, 1)                             \
  X(ZE_MEMORY_TYPE_UNKNOWN, 0)                             \
  X(ZE_MEMORY_TYPE_HOST, 1)                                \
  X(ZE_MEMORY_TYPE_DEVICE, 2)                              \
  X(ZE_MEMORY_TYPE_SHARED, 3)

#define ZE_SIM_NEWER_CONSTANTS(X)                     \
  X(ZE_STRUCTURE_TYPE_INIT_DRIVER_TYPE_DESC, 0x20021) \
  X(ZE_INIT_DRIVER_TYPE_FLAG_GPU, 1)                  \
  X(ZE_COMMAND_QUEUE_FLAG_IN_ORDER, 2)                \
  X(ZE_COMMAND_LIST_FLAG_IN_ORDER, 8)

namespace sim {

// NOLINTBEGIN(readability-identifier-naming)
#define ZE_SIM_ENUMERATOR(name, value) name = (value),
enum ze_result_t : int { ZE_SIM_RESULTS(ZE_SIM_ENUMERATOR) };
enum ZeConstant : unsigned { ZE_SIM_CONSTANTS(ZE_SIM_ENUMERATOR) ZE_SIM_NEWER_CONSTANTS(ZE_SIM_ENUMERATOR) };
#undef ZE_SIM_ENUMERATOR

using std::size_t;
using std::uint32_t;
using std::uint64_t;
using ze_driver_handle_t = struct OpaqueZeDriver*;
using ze_device_handle_t = struct OpaqueZeDevice*;
using ze_context_handle_t = struct OpaqueZeContext*;
using ze_command_queue_handle_t = struct OpaqueZeQueue*;
using ze_command_list_handle_t = struct OpaqueZeList*;
using ze_fence_handle_t = struct OpaqueZeFence*;
using ze_event_pool_handle_t = struct OpaqueZeEventPool*;
using ze_event_handle_t = struct OpaqueZeEvent*;

struct ze_ipc_mem_handle_t {
  char data[64];
};
struct ze_device_uuid_t {
  std::uint8_t id[16];
};
struct ze_copy_region_t {
  uint32_t originX, originY, originZ, width, height, depth;
};
struct ze_pci_address_ext_t {
  uint32_t domain, bus, device, function;
};
struct ze_pci_speed_ext_t {
  std::int32_t genVersion, width;
  std::int64_t maxBandwidth;
};
struct ze_driver_extension_properties_t {
  char name[256];
  uint32_t version;
};
struct ze_driver_properties_t {
  uint32_t stype;
  void* pNext;
  ze_device_uuid_t uuid;
  uint32_t driverVersion;
};
struct ze_driver_ipc_properties_t {
  uint32_t stype;
  void* pNext;
  uint32_t flags;
};

struct ze_device_properties_t {
  uint32_t stype;
  void* pNext;
  uint32_t type, vendorId, deviceId, flags, subdeviceId, coreClockRate;
  uint64_t maxMemAllocSize;
  uint32_t maxHardwareContexts, maxCommandQueuePriority, numThreadsPerEU, physicalEUSimdWidth,
      numEUsPerSubslice, numSubslicesPerSlice, numSlices;
  uint64_t timerResolution;
  uint32_t timestampValidBits, kernelTimestampValidBits;
  ze_device_uuid_t uuid;
  char name[256];
};

struct ze_device_memory_properties_t {
  uint32_t stype;
  void* pNext;
  uint32_t flags, maxClockRate, maxBusWidth;
  uint64_t totalSize;
  char name[256];
};

struct ze_device_memory_access_properties_t {
  uint32_t stype;
  void* pNext;
  uint32_t hostAllocCapabilities, deviceAllocCapabilities, sharedSingleDeviceAllocCapabilities,
      sharedCrossDeviceAllocCapabilities, sharedSystemAllocCapabilities;
};

struct ze_command_queue_group_properties_t {
  uint32_t stype;
  void* pNext;
  uint32_t flags;
  size_t maxMemoryFillPatternSize;
  uint32_t numQueues;
};

struct ze_pci_ext_properties_t {
  uint32_t stype;
  void* pNext;
  ze_pci_address_ext_t address;
  ze_pci_speed_ext_t maxSpeed;
};

struct ze_memory_allocation_properties_t {
  uint32_t stype;
  void* pNext;
  uint32_t type;
  uint64_t id, pageSize;
};

struct ze_context_desc_t {
  uint32_t stype;
  const void* pNext;
  uint32_t flags;
};

struct ze_init_driver_type_desc_t {
  uint32_t stype;
  const void* pNext;
  uint32_t flags;
};

struct ze_command_queue_desc_t {
  uint32_t stype;
  const void* pNext;
  uint32_t ordinal, index, flags, mode, priority;
};

struct ze_command_list_desc_t {
  uint32_t stype;
  const void* pNext;
  uint32_t commandQueueGroupOrdinal, flags;
};

struct ze_fence_desc_t {
  uint32_t stype;
  const void* pNext;
  uint32_t flags;
};

struct ze_event_pool_desc_t {
  uint32_t stype;
  const void* pNext;
  uint32_t flags, count;
};

struct ze_event_desc_t {
  uint32_t stype;
  const void* pNext;
  uint32_t index, signal, wait;
};

struct ze_device_mem_alloc_desc_t {
  uint32_t stype;
  const void* pNext;
  uint32_t flags, ordinal;
};

struct ze_host_mem_alloc_desc_t {
  uint32_t stype;
  const void* pNext;
  uint32_t flags;
};
// NOLINTEND(readability-identifier-naming)

}  // namespace sim
