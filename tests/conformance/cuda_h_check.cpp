// Compiles only if the simulator's constants, layouts and signatures are those of the real cuda.h.
#include <cuda.h>

#include <cstddef>
#include <type_traits>

#include "headers/signatures.hpp"
#include "sim/cuda_calls.hpp"

// CUDA 13 no longer declares this version, which every driver still exports.
extern "C" CUresult cuCtxCreate_v2(CUcontext*, unsigned, CUdevice);

#define SAME_VALUE(name, ...) static_assert(static_cast<long>(sim::name) == static_cast<long>(::name));
CUDA_SIM_RESULTS(SAME_VALUE)
CUDA_SIM_MEMORY_TYPES(SAME_VALUE)
CUDA_SIM_POINTER_ATTRIBUTES(SAME_VALUE)
CUDA_SIM_DEVICE_ATTRIBUTES(SAME_VALUE)
CUDA_SIM_CAPTURE_MODES(SAME_VALUE)
CUDA_SIM_CAPTURE_STATUSES(SAME_VALUE)
CUDA_SIM_FLAGS(SAME_VALUE)
static_assert(sim::kInvalidDevice == CU_DEVICE_INVALID);
static_assert(sim::kRegisterPortable == CU_MEMHOSTREGISTER_PORTABLE);
static_assert(sim::kHostAllocDeviceMap == CU_MEMHOSTALLOC_DEVICEMAP);

#define SAME_FIELD(type, field)                                          \
  static_assert(offsetof(sim::type, field) == offsetof(::type, field) && \
                sizeof(sim::type::field) == sizeof(::type::field));
#define SAME_SIDE(type, side)        \
  SAME_FIELD(type, side##XInBytes)   \
  SAME_FIELD(type, side##Y)          \
  SAME_FIELD(type, side##MemoryType) \
  SAME_FIELD(type, side##Host)       \
  SAME_FIELD(type, side##Device)     \
  SAME_FIELD(type, side##Pitch)

SAME_SIDE(CUDA_MEMCPY2D, src)
SAME_SIDE(CUDA_MEMCPY2D, dst)
SAME_FIELD(CUDA_MEMCPY2D, WidthInBytes)
SAME_FIELD(CUDA_MEMCPY2D, Height)
SAME_SIDE(CUDA_MEMCPY3D, src)
SAME_SIDE(CUDA_MEMCPY3D, dst)
SAME_FIELD(CUDA_MEMCPY3D, srcZ)
SAME_FIELD(CUDA_MEMCPY3D, dstZ)
SAME_FIELD(CUDA_MEMCPY3D, srcLOD)
SAME_FIELD(CUDA_MEMCPY3D, dstLOD)
SAME_FIELD(CUDA_MEMCPY3D, reserved0)
SAME_FIELD(CUDA_MEMCPY3D, reserved1)
SAME_FIELD(CUDA_MEMCPY3D, srcHeight)
SAME_FIELD(CUDA_MEMCPY3D, dstHeight)
SAME_FIELD(CUDA_MEMCPY3D, WidthInBytes)
SAME_FIELD(CUDA_MEMCPY3D, Height)
SAME_FIELD(CUDA_MEMCPY3D, Depth)
SAME_FIELD(CUmemLocation, id)
SAME_FIELD(CUmemAllocationProp, type)
SAME_FIELD(CUmemAllocationProp, location)
SAME_FIELD(CUmemAllocationProp, allocFlags)
SAME_FIELD(CUmemAccessDesc, flags)

namespace sim {

#define SAME_SIGNATURE(name, ...) \
  static_assert(                  \
      mpimedic::test::same_signature(std::add_pointer_t<CUresult(__VA_ARGS__)>{}, decltype(&::name){}));
CUDA_SIM_CALLS(SAME_SIGNATURE)

}  // namespace sim
