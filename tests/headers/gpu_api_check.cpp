// Compiles only if the ROCm and Level Zero back ends' constants, layouts and signatures are those of the real
// headers. vendor_test.py lists the functions that the back ends look up.
#include "device/level_zero/loader.hpp"
#include "device/rocm/hip.hpp"
#include "signatures.hpp"
#include "vendor_headers.hpp"

template <>
inline constexpr int mpimedic::test::size_leeway<mpimedic::device::rocm::PointerInfo> = -1;
template <>
inline constexpr int mpimedic::test::size_leeway<mpimedic::device::level_zero::DriverTable> = 1;

namespace mpimedic::device {

using test::same;

template <Library& library, class Signature>
constexpr Signature* signature_of(const Function<library, Signature>& /*function*/) {
  return nullptr;
}

#define SAME_SIGNATURE(ours, theirs) \
  static_assert(test::same_signature(signature_of(ours), decltype(&::theirs){}), #theirs);
#ifdef LOOKED_UP
LOOKED_UP(SAME_SIGNATURE)
#endif

namespace rocm {

static_assert(same(success, HSA_STATUS_SUCCESS) && same(info_break, HSA_STATUS_INFO_BREAK));
static_assert(same(not_initialized, HSA_STATUS_ERROR_NOT_INITIALIZED));
static_assert(same(no_such_symbol, HSA_STATUS_ERROR_INVALID_SYMBOL_NAME));
static_assert(same(system_version_major, HSA_SYSTEM_INFO_VERSION_MAJOR));
static_assert(same(agent_name, HSA_AGENT_INFO_NAME) && same(agent_device_type, HSA_AGENT_INFO_DEVICE));
static_assert(same(agent_bdf, HSA_AMD_AGENT_INFO_BDFID) && same(agent_pci_domain, HSA_AMD_AGENT_INFO_DOMAIN));
static_assert(same(agent_product_name, HSA_AMD_AGENT_INFO_PRODUCT_NAME));
static_assert(same(agent_uuid, HSA_AMD_AGENT_INFO_UUID));
#if HSA_AMD_INTERFACE_VERSION_MINOR > 0
static_assert(same(agent_memory_available, HSA_AMD_AGENT_INFO_MEMORY_AVAIL));
#endif
static_assert(same(device_cpu, HSA_DEVICE_TYPE_CPU) && same(device_gpu, HSA_DEVICE_TYPE_GPU));
static_assert(same(pool_segment, HSA_AMD_MEMORY_POOL_INFO_SEGMENT));
static_assert(same(pool_global_flags, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS));
static_assert(same(pool_can_allocate, HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED));
static_assert(same(segment_global, HSA_AMD_SEGMENT_GLOBAL));
static_assert(same(pool_coarse_grained, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED));
static_assert(same(pointer_unknown, HSA_EXT_POINTER_TYPE_UNKNOWN));
static_assert(same(pointer_allocated, HSA_EXT_POINTER_TYPE_HSA));
static_assert(same(pointer_locked, HSA_EXT_POINTER_TYPE_LOCKED));
static_assert(same(host_to_device, hsaHostToDevice) && same(device_to_host, hsaDeviceToHost));
static_assert(same(device_to_device, hsaDeviceToDevice) && same(condition_less, HSA_SIGNAL_CONDITION_LT));
static_assert(same(wait_active, HSA_WAIT_STATE_ACTIVE));
static_assert(same(extension_loader, HSA_EXTENSION_AMD_LOADER));

SAME_PLACE(PointerInfo, size, hsa_amd_pointer_info_t, size);
SAME_PLACE(PointerInfo, type, hsa_amd_pointer_info_t, type);
SAME_PLACE(PointerInfo, agent_base, hsa_amd_pointer_info_t, agentBaseAddress);
SAME_PLACE(PointerInfo, host_base, hsa_amd_pointer_info_t, hostBaseAddress);
SAME_PLACE(PointerInfo, bytes, hsa_amd_pointer_info_t, sizeInBytes);
SAME_PLACE(PointerInfo, owner, hsa_amd_pointer_info_t, agentOwner);
SAME_PLACE(PitchedPointer, base, hsa_pitched_ptr_t, base);
SAME_PLACE(PitchedPointer, pitch, hsa_pitched_ptr_t, pitch);
SAME_PLACE(PitchedPointer, slice, hsa_pitched_ptr_t, slice);
SAME_PLACE(Dim3, y, hsa_dim3_t, y);
SAME_PLACE(Dim3, z, hsa_dim3_t, z);
SAME_PLACE(LoaderTable, iterate_executables, hsa_ven_amd_loader_1_03_pfn_t,
           hsa_ven_amd_loader_iterate_executables);
static_assert(test::alike<decltype(LoaderTable::iterate_executables),
                          decltype(&hsa_ven_amd_loader_iterate_executables)>());

}  // namespace rocm

#ifdef HAS_HIP
namespace rocm::hip {

static_assert(same(success, hipSuccess) && same(no_device, hipErrorNoDevice));
static_assert(same(capture_unsupported, hipErrorStreamCaptureUnsupported));
static_assert(same(capture_invalidated, hipErrorStreamCaptureInvalidated));
static_assert(same(capture_mode_relaxed, hipStreamCaptureModeRelaxed));
static_assert(same(stream_api::not_ready, hipErrorNotReady) && same(stream_api::blocking, hipStreamDefault));
static_assert(same(stream_api::event_without_timing, hipEventDisableTiming));
// hipStreamPerThread is a cast to a pointer, which no constant expression may hold.
#define hipStream_t long
static_assert(same(stream_api::per_thread, hipStreamPerThread));
#undef hipStream_t

SAME_PLACE(PointerAttributes, device, hipPointerAttribute_t, device);
SAME_PLACE(PointerAttributes, device_pointer, hipPointerAttribute_t, devicePointer);
SAME_PLACE(PointerAttributes, is_managed, hipPointerAttribute_t, isManaged);

}  // namespace rocm::hip
#endif

#ifdef HAS_LEVEL_ZERO
namespace level_zero {

static_assert(same(success, ZE_RESULT_SUCCESS) && same(not_ready, ZE_RESULT_NOT_READY));
static_assert(same(device_lost, ZE_RESULT_ERROR_DEVICE_LOST));
static_assert(same(out_of_host_memory, ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY));
static_assert(same(out_of_device_memory, ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY));
static_assert(same(uninitialized, ZE_RESULT_ERROR_UNINITIALIZED));
static_assert(same(unsupported_version, ZE_RESULT_ERROR_UNSUPPORTED_VERSION));
static_assert(same(unsupported_feature, ZE_RESULT_ERROR_UNSUPPORTED_FEATURE));
static_assert(same(invalid_argument, ZE_RESULT_ERROR_INVALID_ARGUMENT));
static_assert(same(init_gpu_only, ZE_INIT_FLAG_GPU_ONLY) && same(device_type_gpu, ZE_DEVICE_TYPE_GPU));
static_assert(same(group_computes, ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE));
static_assert(same(group_copies, ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY));
static_assert(same(queue_asynchronous, ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS));
static_assert(same(event_pool_host_visible, ZE_EVENT_POOL_FLAG_HOST_VISIBLE));
static_assert(same(event_scope_host, ZE_EVENT_SCOPE_FLAG_HOST));
static_assert(same(memory_unknown, ZE_MEMORY_TYPE_UNKNOWN) && same(memory_device, ZE_MEMORY_TYPE_DEVICE));
static_assert(same(memory_shared, ZE_MEMORY_TYPE_SHARED) && same(any_version_1, ZE_MAKE_VERSION(1, 0xffff)));

#define SAME_STRUCTURE(Ours, Theirs, TYPE)                                     \
  static_assert(sizeof(Ours) == sizeof(Theirs) &&                              \
                same(Ours().header.structure_type, ZE_STRUCTURE_TYPE_##TYPE)); \
  SAME_PLACE(Ours, header.next, Theirs, pNext)

SAME_STRUCTURE(DeviceProperties, ze_device_properties_t, DEVICE_PROPERTIES);
SAME_PLACE(DeviceProperties, type, ze_device_properties_t, type);
SAME_PLACE(DeviceProperties, uuid, ze_device_properties_t, uuid);
SAME_PLACE(DeviceProperties, name, ze_device_properties_t, name);
SAME_STRUCTURE(QueueGroupProperties, ze_command_queue_group_properties_t, COMMAND_QUEUE_GROUP_PROPERTIES);
SAME_PLACE(QueueGroupProperties, flags, ze_command_queue_group_properties_t, flags);
SAME_STRUCTURE(PciProperties, ze_pci_ext_properties_t, PCI_EXT_PROPERTIES);
SAME_PLACE(PciProperties, domain, ze_pci_ext_properties_t, address.domain);
SAME_PLACE(PciProperties, bus, ze_pci_ext_properties_t, address.bus);
SAME_PLACE(PciProperties, device, ze_pci_ext_properties_t, address.device);
SAME_PLACE(PciProperties, function, ze_pci_ext_properties_t, address.function);
SAME_STRUCTURE(ContextDescription, ze_context_desc_t, CONTEXT_DESC);
SAME_STRUCTURE(QueueDescription, ze_command_queue_desc_t, COMMAND_QUEUE_DESC);
SAME_PLACE(QueueDescription, group, ze_command_queue_desc_t, ordinal);
SAME_PLACE(QueueDescription, mode, ze_command_queue_desc_t, mode);
SAME_STRUCTURE(EventPoolDescription, ze_event_pool_desc_t, EVENT_POOL_DESC);
SAME_PLACE(EventPoolDescription, flags, ze_event_pool_desc_t, flags);
SAME_PLACE(EventPoolDescription, count, ze_event_pool_desc_t, count);
SAME_STRUCTURE(EventDescription, ze_event_desc_t, EVENT_DESC);
SAME_PLACE(EventDescription, index, ze_event_desc_t, index);
SAME_PLACE(EventDescription, signal_scope, ze_event_desc_t, signal);
SAME_PLACE(EventDescription, wait_scope, ze_event_desc_t, wait);
SAME_STRUCTURE(DeviceMemoryDescription, ze_device_mem_alloc_desc_t, DEVICE_MEM_ALLOC_DESC);
SAME_STRUCTURE(HostMemoryDescription, ze_host_mem_alloc_desc_t, HOST_MEM_ALLOC_DESC);
SAME_STRUCTURE(AllocationProperties, ze_memory_allocation_properties_t, MEMORY_ALLOCATION_PROPERTIES);
SAME_PLACE(AllocationProperties, type, ze_memory_allocation_properties_t, type);
SAME_PLACE(AllocationProperties, id, ze_memory_allocation_properties_t, id);
SAME_PLACE(Region, width, ze_copy_region_t, width);
SAME_PLACE(Region, height, ze_copy_region_t, height);
SAME_PLACE(Region, depth, ze_copy_region_t, depth);
SAME_PLACE(DriverTable, get_drivers, ze_driver_dditable_t, pfnGet);

}  // namespace level_zero
#endif

}  // namespace mpimedic::device
