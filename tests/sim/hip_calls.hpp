// Every call that the simulated libamdhip64.so.6 exports, with its parameters.
#pragma once

#include "hip_types.hpp"

// clang-format off
// These return hipError_t.
#define HIP_SIM_CALLS(X) \
  X(hipInit, unsigned) \
  X(hipDriverGetVersion, int*) \
  X(hipRuntimeGetVersion, int*) \
  X(hipGetLastError) \
  X(hipPeekAtLastError) \
  X(hipGetDeviceCount, int*) \
  X(hipGetDevice, int*) \
  X(hipSetDevice, int) \
  X(hipSetDeviceFlags, unsigned) \
  X(hipDeviceGet, int*, int) \
  X(hipDeviceGetName, char*, int, int) \
  X(hipDeviceGetUuid, hipUUID*, int) \
  X(hipDeviceGetPCIBusId, char*, int, int) \
  X(hipDeviceGetAttribute, int*, unsigned, int) \
  X(hipDeviceTotalMem, size_t*, int) \
  X(hipDeviceCanAccessPeer, int*, int, int) \
  X(hipDeviceEnablePeerAccess, int, unsigned) \
  X(hipDeviceGetStreamPriorityRange, int*, int*) \
  X(hipDeviceReset) \
  X(hipDeviceSynchronize) \
  X(hipMalloc, void**, size_t) \
  X(hipExtMallocWithFlags, void**, size_t, unsigned) \
  X(hipMallocPitch, void**, size_t*, size_t, size_t) \
  X(hipMalloc3D, hipPitchedPtr*, hipExtent) \
  X(hipMallocManaged, void**, size_t, unsigned) \
  X(hipMallocAsync, void**, size_t, hipStream_t) \
  X(hipFree, void*) \
  X(hipFreeAsync, void*, hipStream_t) \
  X(hipHostMalloc, void**, size_t, unsigned) \
  X(hipHostAlloc, void**, size_t, unsigned) \
  X(hipMallocHost, void**, size_t) \
  X(hipHostFree, void*) \
  X(hipFreeHost, void*) \
  X(hipHostRegister, void*, size_t, unsigned) \
  X(hipHostUnregister, void*) \
  X(hipHostGetDevicePointer, void**, void*, unsigned) \
  X(hipMemPrefetchAsync, const void*, size_t, int, hipStream_t) \
  X(hipMemAdvise, const void*, size_t, unsigned, int) \
  X(hipMemGetInfo, size_t*, size_t*) \
  X(hipMemGetAddressRange, void**, size_t*, void*) \
  X(hipPointerGetAttributes, hipPointerAttribute_t*, const void*) \
  X(hipPointerGetAttribute, void*, unsigned, void*) \
  X(hipDrvPointerGetAttributes, unsigned, unsigned*, void**, void*) \
  X(hipIpcGetMemHandle, hipIpcMemHandle_t*, void*) \
  X(hipIpcOpenMemHandle, void**, hipIpcMemHandle_t, unsigned) \
  X(hipIpcCloseMemHandle, void*) \
  X(hipMemcpy, void*, const void*, size_t, unsigned) \
  X(hipMemcpyAsync, void*, const void*, size_t, unsigned, hipStream_t) \
  X(hipMemcpyWithStream, void*, const void*, size_t, unsigned, hipStream_t) \
  X(hipMemcpyHtoD, void*, void*, size_t) \
  X(hipMemcpyDtoH, void*, void*, size_t) \
  X(hipMemcpyDtoD, void*, void*, size_t) \
  X(hipMemcpyHtoDAsync, void*, void*, size_t, hipStream_t) \
  X(hipMemcpyDtoHAsync, void*, void*, size_t, hipStream_t) \
  X(hipMemcpyDtoDAsync, void*, void*, size_t, hipStream_t) \
  X(hipMemcpyPeer, void*, int, const void*, int, size_t) \
  X(hipMemcpyPeerAsync, void*, int, const void*, int, size_t, hipStream_t) \
  X(hipMemcpy2D, void*, size_t, const void*, size_t, size_t, size_t, unsigned) \
  X(hipMemcpy2DAsync, void*, size_t, const void*, size_t, size_t, size_t, unsigned, hipStream_t) \
  X(hipMemcpy3D, const hipMemcpy3DParms*) \
  X(hipMemcpy3DAsync, const hipMemcpy3DParms*, hipStream_t) \
  X(hipMemset, void*, int, size_t) \
  X(hipMemsetAsync, void*, int, size_t, hipStream_t) \
  X(hipMemsetD8, void*, unsigned char, size_t) \
  X(hipMemsetD8Async, void*, unsigned char, size_t, hipStream_t) \
  X(hipMemsetD16, void*, unsigned short, size_t) \
  X(hipMemsetD16Async, void*, unsigned short, size_t, hipStream_t) \
  X(hipMemsetD32, void*, int, size_t) \
  X(hipMemsetD32Async, void*, int, size_t, hipStream_t) \
  X(hipMemset2D, void*, size_t, int, size_t, size_t) \
  X(hipMemset2DAsync, void*, size_t, int, size_t, size_t, hipStream_t) \
  X(hipStreamCreate, hipStream_t*) \
  X(hipStreamCreateWithFlags, hipStream_t*, unsigned) \
  X(hipStreamCreateWithPriority, hipStream_t*, unsigned, int) \
  X(hipStreamGetFlags, hipStream_t, unsigned*) \
  X(hipStreamDestroy, hipStream_t) \
  X(hipStreamSynchronize, hipStream_t) \
  X(hipStreamQuery, hipStream_t) \
  X(hipStreamWaitEvent, hipStream_t, hipEvent_t, unsigned) \
  X(hipStreamBeginCapture, hipStream_t, unsigned) \
  X(hipStreamEndCapture, hipStream_t, hipGraph_t*) \
  X(hipStreamIsCapturing, hipStream_t, unsigned*) \
  X(hipThreadExchangeStreamCaptureMode, unsigned*) \
  X(hipGraphDestroy, hipGraph_t) \
  X(hipEventCreate, hipEvent_t*) \
  X(hipEventCreateWithFlags, hipEvent_t*, unsigned) \
  X(hipEventDestroy, hipEvent_t) \
  X(hipEventRecord, hipEvent_t, hipStream_t) \
  X(hipEventSynchronize, hipEvent_t) \
  X(hipEventQuery, hipEvent_t) \
  X(hipEventElapsedTime, float*, hipEvent_t, hipEvent_t)

// The headers of ROCm 5.2 lack these, or give them other structures.
#define HIP_SIM_NEWER_CALLS(X) \
  X(hipPointerSetAttribute, const void*, unsigned, void*) \
  X(hipMemGetAllocationGranularity, size_t*, const hipMemAllocationProp*, unsigned) \
  X(hipMemAddressReserve, void**, size_t, size_t, void*, unsigned long long) \
  X(hipMemAddressFree, void*, size_t) \
  X(hipMemCreate, hipMemGenericAllocationHandle_t*, size_t, const hipMemAllocationProp*, unsigned long long) \
  X(hipMemRelease, hipMemGenericAllocationHandle_t) \
  X(hipMemMap, void*, size_t, size_t, hipMemGenericAllocationHandle_t, unsigned long long) \
  X(hipMemUnmap, void*, size_t) \
  X(hipMemSetAccess, void*, size_t, const hipMemAccessDesc*, size_t)

// They fill in hipDeviceProp_t. From ROCm 6 on, the headers turn the first name into the second.
#define HIP_SIM_PROPERTY_CALLS(X) \
  X(hipGetDeviceProperties, void*, int) \
  X(hipGetDevicePropertiesR0600, void*, int)

// These return const char*, start nothing, and cannot be made to fail.
#define HIP_SIM_TEXT_CALLS(X) \
  X(hipGetErrorName, hipError_t) \
  X(hipGetErrorString, hipError_t)
// clang-format on
