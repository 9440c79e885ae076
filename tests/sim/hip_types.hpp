// HIP's types and constants, under AMD's names, so that the build needs no ROCm. Where a header has an enum,
// a parameter here may be a number.
#pragma once

#include <cstddef>
#include <cstdint>

#define HIP_SIM_ERRORS(X)                                                                             \
  X(hipSuccess, 0, "no error")                                                                        \
  X(hipErrorInvalidValue, 1, "invalid argument")                                                      \
  X(hipErrorOutOfMemory, 2, "out of memory")                                                          \
  X(hipErrorNotInitialized, 3, "initialization error")                                                \
  X(hipErrorDeinitialized, 4, "driver shutting down")                                                 \
  X(hipErrorInvalidPitchValue, 12, "invalid pitch argument")                                          \
  X(hipErrorInvalidDevicePointer, 17, "invalid device pointer")                                       \
  X(hipErrorInvalidMemcpyDirection, 21, "invalid copy direction for memcpy")                          \
  X(hipErrorNoDevice, 100, "no ROCm-capable device is detected")                                      \
  X(hipErrorInvalidDevice, 101, "invalid device ordinal")                                             \
  X(hipErrorInvalidContext, 201, "invalid device context")                                            \
  X(hipErrorMapFailed, 205, "mapping of buffer object failed")                                        \
  X(hipErrorNoBinaryForGpu, 209, "no kernel image is available for execution on the device")          \
  X(hipErrorECCNotCorrectable, 214, "uncorrectable ECC error encountered")                            \
  X(hipErrorOperatingSystem, 304, "OS call failed")                                                   \
  X(hipErrorInvalidHandle, 400, "invalid resource handle")                                            \
  X(hipErrorIllegalState, 401, "the operation cannot be performed in the present state")              \
  X(hipErrorNotFound, 500, "named symbol not found")                                                  \
  X(hipErrorNotReady, 600, "device not ready")                                                        \
  X(hipErrorIllegalAddress, 700, "an illegal memory access was encountered")                          \
  X(hipErrorPeerAccessAlreadyEnabled, 704, "peer access is already enabled")                          \
  X(hipErrorContextIsDestroyed, 709, "context is destroyed")                                          \
  X(hipErrorHostMemoryAlreadyRegistered, 712, "the memory range is already mapped")                   \
  X(hipErrorHostMemoryNotRegistered, 713, "the pointer is not in a registered region")                \
  X(hipErrorLaunchFailure, 719, "unspecified launch failure")                                         \
  X(hipErrorNotSupported, 801, "operation not supported")                                             \
  X(hipErrorStreamCaptureUnsupported, 900, "operation not permitted when stream is capturing")        \
  X(hipErrorStreamCaptureInvalidated, 901, "operation failed due to a previous error during capture") \
  X(hipErrorStreamCaptureImplicit, 906, "the null stream would depend on a capturing stream")         \
  X(hipErrorCapturedEvent, 907, "the event was last recorded in a capturing stream")                  \
  X(hipErrorStreamCaptureWrongThread, 908, "another thread began the capture")                        \
  X(hipErrorUnknown, 999, "unknown error")

#define HIP_SIM_CONSTANTS(X)                      \
  X(hipMemcpyHostToHost, 0)                       \
  X(hipMemcpyHostToDevice, 1)                     \
  X(hipMemcpyDeviceToHost, 2)                     \
  X(hipMemcpyDeviceToDevice, 3)                   \
  X(hipMemcpyDefault, 4)                          \
  X(hipMemAllocationTypePinned, 1)                \
  X(hipMemLocationTypeDevice, 1)                  \
  X(hipMemAccessFlagsProtNone, 0)                 \
  X(hipMemAccessFlagsProtReadWrite, 3)            \
  X(hipStreamCaptureModeGlobal, 0)                \
  X(hipStreamCaptureModeThreadLocal, 1)           \
  X(hipStreamCaptureModeRelaxed, 2)               \
  X(hipStreamCaptureStatusNone, 0)                \
  X(hipStreamCaptureStatusActive, 1)              \
  X(hipStreamCaptureStatusInvalidated, 2)         \
  X(HIP_POINTER_ATTRIBUTE_MEMORY_TYPE, 2)         \
  X(HIP_POINTER_ATTRIBUTE_DEVICE_POINTER, 3)      \
  X(HIP_POINTER_ATTRIBUTE_HOST_POINTER, 4)        \
  X(HIP_POINTER_ATTRIBUTE_SYNC_MEMOPS, 6)         \
  X(HIP_POINTER_ATTRIBUTE_BUFFER_ID, 7)           \
  X(HIP_POINTER_ATTRIBUTE_IS_MANAGED, 8)          \
  X(HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9)      \
  X(HIP_POINTER_ATTRIBUTE_RANGE_START_ADDR, 11)   \
  X(HIP_POINTER_ATTRIBUTE_RANGE_SIZE, 12)         \
  X(HIP_POINTER_ATTRIBUTE_MAPPED, 13)             \
  X(hipDeviceAttributeCanMapHostMemory, 3)        \
  X(hipDeviceAttributeConcurrentManagedAccess, 9) \
  X(hipDeviceAttributeIntegrated, 16)             \
  X(hipDeviceAttributeComputeCapabilityMajor, 23) \
  X(hipDeviceAttributeManagedMemory, 24)          \
  X(hipDeviceAttributeMaxThreadsPerBlock, 56)     \
  X(hipDeviceAttributeMaxPitch, 58)               \
  X(hipDeviceAttributeComputeCapabilityMinor, 61) \
  X(hipDeviceAttributeMultiprocessorCount, 63)    \
  X(hipDeviceAttributePageableMemoryAccess, 65)   \
  X(hipDeviceAttributePciBusId, 67)               \
  X(hipDeviceAttributePciDeviceId, 68)            \
  X(hipDeviceAttributeUnifiedAddressing, 85)      \
  X(hipDeviceAttributeWarpSize, 87)               \
  X(hipDeviceAttributeMemoryPoolsSupported, 88)   \
  X(hipDeviceAttributeIsLargeBar, 10011)

namespace sim {

#define HIP_SIM_ENUMERATOR(name, value, ...) name = (value),
enum hipError_t : int { HIP_SIM_ERRORS(HIP_SIM_ENUMERATOR) };  // NOLINT(readability-identifier-naming)
enum HipConstant : unsigned { HIP_SIM_CONSTANTS(HIP_SIM_ENUMERATOR) };
#undef HIP_SIM_ENUMERATOR

using std::size_t;
using hipStream_t = struct OpaqueHipStream*;
using hipEvent_t = struct OpaqueHipEvent*;
using hipMemGenericAllocationHandle_t = struct OpaqueHipMemory*;
using hipGraph_t = struct OpaqueHipGraph*;

// The headers have macros for these: hipStreamPerThread, hipStreamNonBlocking, hipEventDisableTiming,
// hipMemAttachGlobal, hipMemAttachHost, hipIpcMemLazyEnablePeerAccess (as from ROCm 6) and
// hipInvalidDeviceId.
constexpr std::uintptr_t kHipStreamPerThread = 2;
constexpr unsigned kHipStreamNonBlocking = 1;
constexpr unsigned kHipEventDisableTiming = 2;
constexpr unsigned kHipMemAttachGlobal = 1, kHipMemAttachHost = 2;
constexpr unsigned kHipIpcMemLazyEnablePeerAccess = 1;
constexpr int kHipInvalidDeviceId = -2;

// hipMemoryType from ROCm 6 on. In 5, host is 0 and device is 1.
constexpr unsigned kHipMemoryTypeUnregistered = 0, kHipMemoryTypeHost = 1, kHipMemoryTypeDevice = 2,
                   kHipMemoryTypeManaged = 3;

// NOLINTBEGIN(readability-identifier-naming)
struct hipPointerAttribute_t {
  unsigned type;  // memoryType in ROCm 5
  int device;
  void* devicePointer;
  void* hostPointer;
  int isManaged;
  unsigned allocationFlags;
};

struct hipIpcMemHandle_t {
  char reserved[64];
};
struct hipUUID {
  char bytes[16];
};
struct hipPos {
  size_t x, y, z;
};
struct hipExtent {
  size_t width, height, depth;
};

struct hipPitchedPtr {
  void* ptr;
  size_t pitch, xsize, ysize;
};

// These three are as from ROCm 6.
struct hipMemLocation {
  unsigned type;
  int id;
};

struct hipMemAllocationProp {
  unsigned type, requestedHandleType;
  hipMemLocation location;
  void* win32HandleMetaData;
  unsigned char allocFlags[4];
};

struct hipMemAccessDesc {
  hipMemLocation location;
  unsigned flags;
};

struct hipMemcpy3DParms {
  void* srcArray;
  hipPos srcPos;
  hipPitchedPtr srcPtr;
  void* dstArray;
  hipPos dstPos;
  hipPitchedPtr dstPtr;
  hipExtent extent;
  unsigned kind;
};
// NOLINTEND(readability-identifier-naming)

}  // namespace sim
