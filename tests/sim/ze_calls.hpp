// Every call that the simulated libze_loader.so.1 exports, with its parameters. All return ze_result_t.
#pragma once

#include "ze_types.hpp"

// clang-format off
#define ZE_SIM_EVENTS ze_event_handle_t, uint32_t, ze_event_handle_t*

#define ZE_SIM_CALLS(X) \
  X(zeInit, uint32_t) \
  X(zeDriverGet, uint32_t*, ze_driver_handle_t*) \
  X(zeDriverGetApiVersion, ze_driver_handle_t, uint32_t*) \
  X(zeDriverGetProperties, ze_driver_handle_t, ze_driver_properties_t*) \
  X(zeDriverGetIpcProperties, ze_driver_handle_t, ze_driver_ipc_properties_t*) \
  X(zeDriverGetExtensionProperties, ze_driver_handle_t, uint32_t*, ze_driver_extension_properties_t*) \
  X(zeDriverGetExtensionFunctionAddress, ze_driver_handle_t, const char*, void**) \
  X(zeDeviceGet, ze_driver_handle_t, uint32_t*, ze_device_handle_t*) \
  X(zeDeviceGetSubDevices, ze_device_handle_t, uint32_t*, ze_device_handle_t*) \
  X(zeDeviceGetProperties, ze_device_handle_t, ze_device_properties_t*) \
  X(zeDeviceGetCommandQueueGroupProperties, ze_device_handle_t, uint32_t*, ze_command_queue_group_properties_t*) \
  X(zeDeviceGetMemoryProperties, ze_device_handle_t, uint32_t*, ze_device_memory_properties_t*) \
  X(zeDeviceGetMemoryAccessProperties, ze_device_handle_t, ze_device_memory_access_properties_t*) \
  X(zeDeviceCanAccessPeer, ze_device_handle_t, ze_device_handle_t, std::uint8_t*) \
  X(zeDeviceGetStatus, ze_device_handle_t) \
  X(zeDevicePciGetPropertiesExt, ze_device_handle_t, ze_pci_ext_properties_t*) \
  X(zeContextCreate, ze_driver_handle_t, const ze_context_desc_t*, ze_context_handle_t*) \
  X(zeContextCreateEx, ze_driver_handle_t, const ze_context_desc_t*, uint32_t, ze_device_handle_t*, ze_context_handle_t*) \
  X(zeContextDestroy, ze_context_handle_t) \
  X(zeContextGetStatus, ze_context_handle_t) \
  X(zeContextMakeMemoryResident, ze_context_handle_t, ze_device_handle_t, void*, size_t) \
  X(zeContextEvictMemory, ze_context_handle_t, ze_device_handle_t, void*, size_t) \
  X(zeMemAllocShared, ze_context_handle_t, const ze_device_mem_alloc_desc_t*, const ze_host_mem_alloc_desc_t*, size_t, \
    size_t, ze_device_handle_t, void**) \
  X(zeMemAllocDevice, ze_context_handle_t, const ze_device_mem_alloc_desc_t*, size_t, size_t, ze_device_handle_t, void**) \
  X(zeMemAllocHost, ze_context_handle_t, const ze_host_mem_alloc_desc_t*, size_t, size_t, void**) \
  X(zeMemFree, ze_context_handle_t, void*) \
  X(zeMemGetAllocProperties, ze_context_handle_t, const void*, ze_memory_allocation_properties_t*, ze_device_handle_t*) \
  X(zeMemGetAddressRange, ze_context_handle_t, const void*, void**, size_t*) \
  X(zeMemGetIpcHandle, ze_context_handle_t, const void*, ze_ipc_mem_handle_t*) \
  X(zeMemOpenIpcHandle, ze_context_handle_t, ze_device_handle_t, ze_ipc_mem_handle_t, uint32_t, void**) \
  X(zeMemCloseIpcHandle, ze_context_handle_t, const void*) \
  X(zeCommandQueueCreate, ze_context_handle_t, ze_device_handle_t, const ze_command_queue_desc_t*, ze_command_queue_handle_t*) \
  X(zeCommandQueueDestroy, ze_command_queue_handle_t) \
  X(zeCommandQueueExecuteCommandLists, ze_command_queue_handle_t, uint32_t, ze_command_list_handle_t*, ze_fence_handle_t) \
  X(zeCommandQueueSynchronize, ze_command_queue_handle_t, uint64_t) \
  X(zeCommandListCreate, ze_context_handle_t, ze_device_handle_t, const ze_command_list_desc_t*, ze_command_list_handle_t*) \
  X(zeCommandListCreateImmediate, ze_context_handle_t, ze_device_handle_t, const ze_command_queue_desc_t*, \
    ze_command_list_handle_t*) \
  X(zeCommandListDestroy, ze_command_list_handle_t) \
  X(zeCommandListClose, ze_command_list_handle_t) \
  X(zeCommandListReset, ze_command_list_handle_t) \
  X(zeCommandListAppendBarrier, ze_command_list_handle_t, ZE_SIM_EVENTS) \
  X(zeCommandListAppendMemoryRangesBarrier, ze_command_list_handle_t, uint32_t, const size_t*, const void**, ZE_SIM_EVENTS) \
  X(zeCommandListAppendMemoryCopy, ze_command_list_handle_t, void*, const void*, size_t, ZE_SIM_EVENTS) \
  X(zeCommandListAppendMemoryFill, ze_command_list_handle_t, void*, const void*, size_t, size_t, ZE_SIM_EVENTS) \
  X(zeCommandListAppendMemoryCopyRegion, ze_command_list_handle_t, void*, const ze_copy_region_t*, uint32_t, uint32_t, \
    const void*, const ze_copy_region_t*, uint32_t, uint32_t, ZE_SIM_EVENTS) \
  X(zeCommandListAppendMemoryCopyFromContext, ze_command_list_handle_t, void*, ze_context_handle_t, const void*, size_t, \
    ZE_SIM_EVENTS) \
  X(zeCommandListAppendMemoryPrefetch, ze_command_list_handle_t, const void*, size_t) \
  X(zeCommandListAppendMemAdvise, ze_command_list_handle_t, ze_device_handle_t, const void*, size_t, uint32_t) \
  X(zeCommandListAppendSignalEvent, ze_command_list_handle_t, ze_event_handle_t) \
  X(zeCommandListAppendWaitOnEvents, ze_command_list_handle_t, uint32_t, ze_event_handle_t*) \
  X(zeCommandListAppendEventReset, ze_command_list_handle_t, ze_event_handle_t) \
  X(zeFenceCreate, ze_command_queue_handle_t, const ze_fence_desc_t*, ze_fence_handle_t*) \
  X(zeFenceDestroy, ze_fence_handle_t) \
  X(zeFenceHostSynchronize, ze_fence_handle_t, uint64_t) \
  X(zeFenceQueryStatus, ze_fence_handle_t) \
  X(zeFenceReset, ze_fence_handle_t) \
  X(zeEventPoolCreate, ze_context_handle_t, const ze_event_pool_desc_t*, uint32_t, ze_device_handle_t*, ze_event_pool_handle_t*) \
  X(zeEventPoolDestroy, ze_event_pool_handle_t) \
  X(zeEventCreate, ze_event_pool_handle_t, const ze_event_desc_t*, ze_event_handle_t*) \
  X(zeEventDestroy, ze_event_handle_t) \
  X(zeEventHostSignal, ze_event_handle_t) \
  X(zeEventHostSynchronize, ze_event_handle_t, uint64_t) \
  X(zeEventQueryStatus, ze_event_handle_t) \
  X(zeEventHostReset, ze_event_handle_t)

// The headers of loader 1.8 lack these.
#define ZE_SIM_NEWER_CALLS(X) \
  X(zeInitDrivers, uint32_t*, ze_driver_handle_t*, ze_init_driver_type_desc_t*) \
  X(zeDeviceSynchronize, ze_device_handle_t) \
  X(zeCommandListHostSynchronize, ze_command_list_handle_t, uint64_t) \
  X(zeMemPutIpcHandle, ze_context_handle_t, ze_ipc_mem_handle_t)

// Intel's own, which only zeDriverGetExtensionFunctionAddress gives.
#define ZE_SIM_EXTENSION_CALLS(X) \
  X(zexDriverImportExternalPointer, ze_driver_handle_t, void*, size_t) \
  X(zexDriverReleaseImportedPointer, ze_driver_handle_t, void*)
// clang-format on
