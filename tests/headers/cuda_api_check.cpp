// Compiles only if the guard's CUDA constants and layouts are those of the real cuda.h.
#include <cuda.h>

#include <cstddef>

#include "device/cuda/api.hpp"
#include "device/default_stream.hpp"

namespace mpimedic::device::cuda {

constexpr bool same(long ours, long theirs) { return ours == theirs; }

static_assert(same(success, CUDA_SUCCESS) && same(not_initialized, CUDA_ERROR_NOT_INITIALIZED));
static_assert(same(deinitialized, CUDA_ERROR_DEINITIALIZED) && same(stub_library, CUDA_ERROR_STUB_LIBRARY));
static_assert(same(no_device, CUDA_ERROR_NO_DEVICE));
static_assert(same(host_memory_not_registered, CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED));
static_assert(same(memory_device, CU_MEMORYTYPE_DEVICE) && same(memory_unified, CU_MEMORYTYPE_UNIFIED));
static_assert(same(attribute_context, CU_POINTER_ATTRIBUTE_CONTEXT));
static_assert(same(attribute_memory_type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE));
static_assert(same(attribute_device_pointer, CU_POINTER_ATTRIBUTE_DEVICE_POINTER));
static_assert(same(concurrent_managed_access, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS));
static_assert(same(attribute_buffer_id, CU_POINTER_ATTRIBUTE_BUFFER_ID));
static_assert(same(attribute_is_managed, CU_POINTER_ATTRIBUTE_IS_MANAGED));
static_assert(same(attribute_device_ordinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL));
static_assert(same(attribute_range_start, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR));
static_assert(same(attribute_range_size, CU_POINTER_ATTRIBUTE_RANGE_SIZE));
static_assert(same(attribute_ipc_capable, CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE));
static_assert(same(attribute_handle_types, CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES));
static_assert(same(attribute_pool, CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE));
static_assert(same(attribute_mapping_start, CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR));
static_assert(same(attribute_mapping_size, CU_POINTER_ATTRIBUTE_MAPPING_SIZE));
static_assert(same(stream_api::blocking, CU_STREAM_DEFAULT) &&
              same(host_register_portable, CU_MEMHOSTREGISTER_PORTABLE));
static_assert(same(stream_non_blocking, CU_STREAM_NON_BLOCKING) &&
              same(stream_api::not_ready, CUDA_ERROR_NOT_READY));
static_assert(same(attribute_sync_memops, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS));
static_assert(same(stream_api::event_without_timing, CU_EVENT_DISABLE_TIMING) &&
              same(attach_global, CU_MEM_ATTACH_GLOBAL));
static_assert(same(capture_unsupported, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED));
static_assert(same(capture_invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED));
static_assert(same(capture_mode_relaxed, CU_STREAM_CAPTURE_MODE_RELAXED));

static_assert(same(ipc_lazy_peer_access, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
static_assert(sizeof(IpcHandle) == sizeof(CUipcMemHandle) && sizeof(Uuid) == sizeof(CUuuid));

static_assert(same(location_device, CU_MEM_LOCATION_TYPE_DEVICE));
static_assert(same(allocation_pinned, CU_MEM_ALLOCATION_TYPE_PINNED));
static_assert(same(access_read_write, CU_MEM_ACCESS_FLAGS_PROT_READWRITE));
static_assert(same(granularity_minimum, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
static_assert(sizeof(PhysicalProperties) == sizeof(CUmemAllocationProp) &&
              offsetof(PhysicalProperties, location) == offsetof(CUmemAllocationProp, location));
static_assert(sizeof(Access) == sizeof(CUmemAccessDesc) &&
              offsetof(Location, id) == offsetof(CUmemLocation, id));

#define SAME_FIELD(shape, ours, theirs) \
  static_assert(offsetof(Copy##shape, ours) == offsetof(CUDA_MEMCPY##shape, theirs));
#define SAME_FIELDS(shape)                                          \
  static_assert(sizeof(Copy##shape) == sizeof(CUDA_MEMCPY##shape)); \
  SAME_FIELD(shape, from.type, srcMemoryType)                       \
  SAME_FIELD(shape, from.device, srcDevice)                         \
  SAME_FIELD(shape, from.pitch, srcPitch)                           \
  SAME_FIELD(shape, to.type, dstMemoryType)                         \
  SAME_FIELD(shape, to.device, dstDevice)                           \
  SAME_FIELD(shape, to.pitch, dstPitch)                             \
  SAME_FIELD(shape, width, WidthInBytes)                            \
  SAME_FIELD(shape, height, Height)

SAME_FIELDS(2D)
SAME_FIELDS(3D)
SAME_FIELD(3D, from.height, srcHeight)
SAME_FIELD(3D, to.height, dstHeight)
SAME_FIELD(3D, depth, Depth)

}  // namespace mpimedic::device::cuda
