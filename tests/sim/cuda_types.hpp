// The driver API's types and constants, under NVIDIA's names, so that the build needs no CUDA toolkit.
// tests/conformance/cuda_h_check.cpp compares them with cuda.h.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/address.hpp"

#define CUDA_SIM_RESULTS(X)                                                                                \
  X(CUDA_SUCCESS, 0, "no error")                                                                           \
  X(CUDA_ERROR_INVALID_VALUE, 1, "invalid argument")                                                       \
  X(CUDA_ERROR_OUT_OF_MEMORY, 2, "out of memory")                                                          \
  X(CUDA_ERROR_NOT_INITIALIZED, 3, "initialization error")                                                 \
  X(CUDA_ERROR_DEINITIALIZED, 4, "driver shutting down")                                                   \
  X(CUDA_ERROR_NO_DEVICE, 100, "no CUDA-capable device is detected")                                       \
  X(CUDA_ERROR_INVALID_DEVICE, 101, "invalid device ordinal")                                              \
  X(CUDA_ERROR_INVALID_CONTEXT, 201, "invalid device context")                                             \
  X(CUDA_ERROR_MAP_FAILED, 205, "mapping of buffer object failed")                                         \
  X(CUDA_ERROR_ECC_UNCORRECTABLE, 214, "uncorrectable ECC error encountered")                              \
  X(CUDA_ERROR_INVALID_PTX, 218, "a PTX JIT compilation failed")                                           \
  X(CUDA_ERROR_OPERATING_SYSTEM, 304, "OS call failed")                                                    \
  X(CUDA_ERROR_INVALID_HANDLE, 400, "invalid resource handle")                                             \
  X(CUDA_ERROR_ILLEGAL_STATE, 401, "the operation cannot be performed in the present state")               \
  X(CUDA_ERROR_NOT_FOUND, 500, "named symbol not found")                                                   \
  X(CUDA_ERROR_NOT_READY, 600, "device not ready")                                                         \
  X(CUDA_ERROR_ILLEGAL_ADDRESS, 700, "an illegal memory access was encountered")                           \
  X(CUDA_ERROR_LAUNCH_TIMEOUT, 702, "the launch timed out and was terminated")                             \
  X(CUDA_ERROR_CONTEXT_IS_DESTROYED, 709, "context is destroyed")                                          \
  X(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, 712, "the memory range is already mapped")                  \
  X(CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED, 713, "the pointer is not in a registered region")               \
  X(CUDA_ERROR_MISALIGNED_ADDRESS, 716, "misaligned address")                                              \
  X(CUDA_ERROR_LAUNCH_FAILED, 719, "unspecified launch failure")                                           \
  X(CUDA_ERROR_NOT_PERMITTED, 800, "operation not permitted")                                              \
  X(CUDA_ERROR_NOT_SUPPORTED, 801, "operation not supported")                                              \
  X(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, 900, "operation not permitted when stream is capturing")        \
  X(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, 901, "operation failed due to a previous error during capture") \
  X(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, 906, "the legacy stream would depend on a capturing stream")       \
  X(CUDA_ERROR_CAPTURED_EVENT, 907, "the event was last recorded in a capturing stream")                   \
  X(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, 908, "another thread began the capture")                       \
  X(CUDA_ERROR_UNKNOWN, 999, "unknown error")

#define CUDA_SIM_MEMORY_TYPES(X) \
  X(CU_MEMORYTYPE_HOST, 1)       \
  X(CU_MEMORYTYPE_DEVICE, 2)     \
  X(CU_MEMORYTYPE_UNIFIED, 4)

#define CUDA_SIM_POINTER_ATTRIBUTES(X)                   \
  X(CU_POINTER_ATTRIBUTE_CONTEXT, 1)                     \
  X(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 2)                 \
  X(CU_POINTER_ATTRIBUTE_DEVICE_POINTER, 3)              \
  X(CU_POINTER_ATTRIBUTE_HOST_POINTER, 4)                \
  X(CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, 6)                 \
  X(CU_POINTER_ATTRIBUTE_BUFFER_ID, 7)                   \
  X(CU_POINTER_ATTRIBUTE_IS_MANAGED, 8)                  \
  X(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9)              \
  X(CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE, 10) \
  X(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, 11)           \
  X(CU_POINTER_ATTRIBUTE_RANGE_SIZE, 12)                 \
  X(CU_POINTER_ATTRIBUTE_MAPPED, 13)                     \
  X(CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES, 14)       \
  X(CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, 17)             \
  X(CU_POINTER_ATTRIBUTE_MAPPING_SIZE, 18)               \
  X(CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR, 19)

#define CUDA_SIM_DEVICE_ATTRIBUTES(X)                  \
  X(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1)      \
  X(CU_DEVICE_ATTRIBUTE_WARP_SIZE, 10)                 \
  X(CU_DEVICE_ATTRIBUTE_MAX_PITCH, 11)                 \
  X(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)      \
  X(CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY, 19)       \
  X(CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, 33)                \
  X(CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING, 41)        \
  X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)  \
  X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)  \
  X(CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY, 83)            \
  X(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, 89) \
  X(CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED, 99)   \
  X(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, 115)

#define CUDA_SIM_CAPTURE_MODES(X)           \
  X(CU_STREAM_CAPTURE_MODE_GLOBAL, 0)       \
  X(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, 1) \
  X(CU_STREAM_CAPTURE_MODE_RELAXED, 2)

#define CUDA_SIM_CAPTURE_STATUSES(X)    \
  X(CU_STREAM_CAPTURE_STATUS_NONE, 0)   \
  X(CU_STREAM_CAPTURE_STATUS_ACTIVE, 1) \
  X(CU_STREAM_CAPTURE_STATUS_INVALIDATED, 2)

#define CUDA_SIM_FLAGS(X)                  \
  X(CU_STREAM_DEFAULT, 0)                  \
  X(CU_STREAM_NON_BLOCKING, 1)             \
  X(CU_CTX_SYNC_MEMOPS, 0x80)              \
  X(CU_EVENT_DISABLE_TIMING, 2)            \
  X(CU_MEM_ALLOCATION_TYPE_PINNED, 1)      \
  X(CU_MEM_LOCATION_TYPE_DEVICE, 1)        \
  X(CU_MEM_ACCESS_FLAGS_PROT_NONE, 0)      \
  X(CU_MEM_ACCESS_FLAGS_PROT_READWRITE, 3) \
  X(CU_MEM_ATTACH_GLOBAL, 1)               \
  X(CU_MEM_ATTACH_HOST, 2)                 \
  X(CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS, 1)

namespace sim {

#define CUDA_SIM_ENUMERATOR(name, value, ...) name = (value),
enum CUresult : int { CUDA_SIM_RESULTS(CUDA_SIM_ENUMERATOR) };
enum CUmemorytype : unsigned { CUDA_SIM_MEMORY_TYPES(CUDA_SIM_ENUMERATOR) };
enum CUpointer_attribute : int { CUDA_SIM_POINTER_ATTRIBUTES(CUDA_SIM_ENUMERATOR) };
enum CUdevice_attribute : int { CUDA_SIM_DEVICE_ATTRIBUTES(CUDA_SIM_ENUMERATOR) };
enum CUstreamCaptureMode : unsigned { CUDA_SIM_CAPTURE_MODES(CUDA_SIM_ENUMERATOR) };
enum CUstreamCaptureStatus : unsigned { CUDA_SIM_CAPTURE_STATUSES(CUDA_SIM_ENUMERATOR) };
enum CUflag : unsigned { CUDA_SIM_FLAGS(CUDA_SIM_ENUMERATOR) };
#undef CUDA_SIM_ENUMERATOR

using CUdevice = int;
using CUdeviceptr = unsigned long long;
using CUcontext = struct OpaqueContext*;
using CUstream = struct OpaqueStream*;
using CUevent = struct OpaqueEvent*;
using CUmodule = struct OpaqueModule*;
using CUfunction = struct OpaqueFunction*;
using CUgraph = struct OpaqueGraph*;
using CUmemGenericAllocationHandle = unsigned long long;

// cuda.h has macros for these: CU_STREAM_LEGACY, CU_STREAM_PER_THREAD, CU_DEVICE_INVALID,
// CU_MEMHOSTREGISTER_PORTABLE and CU_MEMHOSTALLOC_DEVICEMAP.
constexpr std::uintptr_t kLegacyStream = 1;
constexpr std::uintptr_t kPerThreadStream = 2;
constexpr CUdevice kInvalidDevice = -2;
constexpr unsigned kRegisterPortable = 1;
constexpr unsigned kHostAllocDeviceMap = 2;

struct CUuuid {
  char bytes[16];
};

struct CUipcMemHandle {
  char reserved[64];
};

struct CUmemLocation {
  unsigned type;
  int id;
};

struct CUmemAllocationProp {
  unsigned type;
  unsigned requestedHandleTypes;
  CUmemLocation location;
  void* win32HandleMetaData;
  unsigned char allocFlags[8];
};

struct CUmemAccessDesc {
  CUmemLocation location;
  unsigned flags;
};

struct CUDA_MEMCPY2D {
  size_t srcXInBytes, srcY;
  CUmemorytype srcMemoryType;
  const void* srcHost;
  CUdeviceptr srcDevice;
  void* srcArray;
  size_t srcPitch;

  size_t dstXInBytes, dstY;
  CUmemorytype dstMemoryType;
  void* dstHost;
  CUdeviceptr dstDevice;
  void* dstArray;
  size_t dstPitch;

  size_t WidthInBytes, Height;
};

struct CUDA_MEMCPY3D {
  size_t srcXInBytes, srcY, srcZ, srcLOD;
  CUmemorytype srcMemoryType;
  const void* srcHost;
  CUdeviceptr srcDevice;
  void* srcArray;
  void* reserved0;
  size_t srcPitch, srcHeight;

  size_t dstXInBytes, dstY, dstZ, dstLOD;
  CUmemorytype dstMemoryType;
  void* dstHost;
  CUdeviceptr dstDevice;
  void* dstArray;
  void* reserved1;
  size_t dstPitch, dstHeight;

  size_t WidthInBytes, Height, Depth;
};

}  // namespace sim
