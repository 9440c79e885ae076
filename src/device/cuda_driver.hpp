// The functions of the libcuda.so.1 that the program has loaded.
#pragma once

#include <cstdint>

#include "device/cuda_api.hpp"
#include "record/lazy_symbol.hpp"

namespace mpimedic::device::cuda {

void* find_symbol(const char* name);
[[noreturn]] void throw_error(const char* call, int code);

template <class... Parameters>
class Function {
 public:
  constexpr explicit Function(const char* name) : name_(name) {}

  int try_call(Parameters... arguments) const {
    const auto function =
        reinterpret_cast<int (*)(Parameters...)>(symbol_.get([this] { return find_symbol(name_); }));
    return function != nullptr ? function(arguments...) : not_found;
  }

  // A failed MPI call leaves its peers waiting, so a failure that may pass gets a second try.
  int try_twice(Parameters... arguments) const {
    const int result = try_call(arguments...);
    return result == success ? result : try_call(arguments...);
  }

  void operator()(Parameters... arguments) const { check(try_twice(arguments...)); }

  void check(int result) const {
    if (result != success) throw_error(name_, result);
  }

 private:
  const char* name_;
  record::LazySymbol symbol_;
};

template <class... Parameters>
using Uses = const Function<Parameters...>;

inline constinit Uses<int, const char**> error_name("cuGetErrorName");
inline constinit Uses<unsigned, const Attribute*, void**, std::uintptr_t> pointer_attributes(
    "cuPointerGetAttributes");
inline constinit Uses<void*, Attribute, std::uintptr_t> pointer_attribute("cuPointerGetAttribute");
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
inline constinit Uses<void**, unsigned> stream_create("cuStreamCreate");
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

}  // namespace mpimedic::device::cuda
