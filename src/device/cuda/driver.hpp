// The functions of libcuda.so.1, and the state of a thread in which mpimedic may call them.
#pragma once

#include <atomic>
#include <cstdint>

#include "device/backend.hpp"
#include "device/cuda/api.hpp"
#include "device/library.hpp"

namespace mpimedic::device::cuda {

inline constexpr int max_devices = 64;

inline constexpr const char* driver_soname = "libcuda.so.1";

const char* name_of_error(int code);
// An illegal address, a stack error, a misaligned address, an invalid address space, and a failed launch.
inline constexpr std::array kernel_faults{700, 714, 716, 717, 719};
inline constinit Library driver("libcuda.so", name_of_error, kernel_faults);

template <class... Parameters>
using Uses = const Function<driver, int(Parameters...)>;

inline constinit Uses<int, const char**> error_name("cuGetErrorName");
inline constinit Uses<unsigned, const Attribute*, void**, std::uintptr_t> pointer_attributes(
    "cuPointerGetAttributes");
inline constinit Uses<void*, Attribute, std::uintptr_t> pointer_attribute("cuPointerGetAttribute");
inline constinit Uses<const void*, Attribute, std::uintptr_t> set_pointer_attribute("cuPointerSetAttribute");
inline constinit Uses<int*, int, int> device_attribute("cuDeviceGetAttribute");
inline constinit Uses<int*> device_count("cuDeviceGetCount");
inline constinit Uses<int*, int> device_get("cuDeviceGet");
inline constinit Uses<char*, int, int> device_name("cuDeviceGetName");
inline constinit Uses<Uuid*, int> device_uuid("cuDeviceGetUuid_v2");
inline constinit Uses<int, unsigned*, int*> primary_context_state("cuDevicePrimaryCtxGetState");
inline constinit Uses<void**, int> primary_context_retain("cuDevicePrimaryCtxRetain");
inline constinit Uses<void**> context_current("cuCtxGetCurrent");
inline constinit Uses<int*> context_device("cuCtxGetDevice");
inline constinit Uses<void*, std::uint64_t*> context_id("cuCtxGetId");  // from CUDA 12
inline constinit Uses<void*> context_push("cuCtxPushCurrent_v2");
inline constinit Uses<void**> context_pop("cuCtxPopCurrent_v2");
inline constinit Uses<> context_synchronize("cuCtxSynchronize");
inline constinit Uses<int*> exchange_capture_mode("cuThreadExchangeStreamCaptureMode");
inline constinit Uses<void*, int*> stream_is_capturing("cuStreamIsCapturing");
inline constinit Uses<void**, unsigned> event_create("cuEventCreate");
inline constinit Uses<void*> event_destroy("cuEventDestroy_v2");
inline constinit Uses<void*, void*> event_record("cuEventRecord");
inline constinit Uses<void*> event_query("cuEventQuery");
inline constinit Uses<void**, unsigned> stream_create("cuStreamCreate");
inline constinit Uses<void**, unsigned, int> stream_create_with_priority("cuStreamCreateWithPriority");
inline constinit Uses<void*> stream_destroy("cuStreamDestroy_v2");
inline constinit Uses<void*> stream_query("cuStreamQuery");
inline constinit Uses<void*> stream_synchronize("cuStreamSynchronize");
inline constinit Uses<std::uintptr_t, std::uintptr_t, std::size_t, void*> copy_1d("cuMemcpyAsync");
inline constinit Uses<const Copy2D*, void*> copy_2d("cuMemcpy2DAsync_v2");
inline constinit Uses<const Copy3D*, void*> copy_3d("cuMemcpy3DAsync_v2");
inline constinit Uses<void**, const char*> module_load("cuModuleLoadData");
inline constinit Uses<void**, void*, const char*> module_function("cuModuleGetFunction");
inline constinit Uses<void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void*,
                      void**, void**>
    launch_kernel("cuLaunchKernel");
inline constinit Uses<void*, std::size_t, unsigned> host_register("cuMemHostRegister_v2");
inline constinit Uses<void*> host_unregister("cuMemHostUnregister");
inline constinit Uses<IpcHandle*, std::uintptr_t> ipc_export("cuIpcGetMemHandle");
inline constinit Uses<std::uintptr_t*, IpcHandle, unsigned> ipc_open("cuIpcOpenMemHandle_v2");
inline constinit Uses<std::uintptr_t> ipc_close("cuIpcCloseMemHandle");
inline constinit Uses<std::size_t*, std::size_t*> memory_info("cuMemGetInfo_v2");
inline constinit Uses<void**, std::size_t> allocate_device("cuMemAlloc_v2");
inline constinit Uses<std::uintptr_t> free_device("cuMemFree_v2");

// Only the probe calls these.
inline constinit Uses<unsigned> initialise("cuInit");
inline constinit Uses<char*, int, int> device_bus("cuDeviceGetPCIBusId");
inline constinit Uses<void*> context_set("cuCtxSetCurrent");
inline constinit Uses<void**, std::size_t, void*> allocate_from_pool("cuMemAllocAsync");
inline constinit Uses<void**, std::size_t, unsigned> allocate_managed("cuMemAllocManaged");
inline constinit Uses<std::size_t*, const PhysicalProperties*, unsigned> physical_granularity(
    "cuMemGetAllocationGranularity");
inline constinit Uses<std::uint64_t*, std::size_t, const PhysicalProperties*, std::uint64_t> physical_create(
    "cuMemCreate");
inline constinit Uses<void**, std::size_t, std::size_t, void*, std::uint64_t> address_reserve(
    "cuMemAddressReserve");
inline constinit Uses<void*, std::size_t, std::size_t, std::uint64_t, std::uint64_t> address_map("cuMemMap");
inline constinit Uses<void*, std::size_t, const Access*, std::size_t> set_access("cuMemSetAccess");
inline constinit Uses<void*, const void*, std::size_t> copy_blocking("cuMemcpy");

// The one piece of mapped memory around the address, or nothing. The range attributes give the reservation.
AddressRange mapping_around(std::uintptr_t address);
// An attribute of at most 64 bits. It is 0 if the driver does not tell.
std::uint64_t attribute_at(std::uintptr_t address, Attribute attribute);
// Whether it means the same to a kernel of the current context.
bool kernels_can_use(std::uintptr_t address);
// Tells the two kinds without a context apart. An old driver would refuse any query that includes it.
inline bool is_in_pool(std::uintptr_t address) { return attribute_at(address, attribute_pool) != 0; }

// The thread's, or null.
void* current_context();

bool primary_context_active(int device);
// The context in which to reach it.
void* context_for(const Allocation& allocation);
// As in `device::Context`.
std::uint64_t id_of(void* context);

// Makes a context current, and keeps the thread's calls from breaking a graph capture, in any thread. Then it
// leaves the thread as it was.
class Scope {
 public:
  explicit Scope(void* context);
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope();

 private:
  Scope() = default;

  int capture_mode_ = capture_mode_relaxed;
  bool pushed_ = false;
};

// What `work` gives in that scope, or an empty result after an error.
template <class Work>
auto quietly_in(void* context, const Work& work) -> decltype(work()) try {
  const Scope scope(context);
  return work();
} catch (const Error&) {
  return {};
}

}  // namespace mpimedic::device::cuda
