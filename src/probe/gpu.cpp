#include "probe/gpu.hpp"

#include <dlfcn.h>

#include <array>
#include <stdexcept>

#include "device/cuda_api.hpp"
#include "record/probe_protocol.hpp"
#include "record/settings.hpp"

namespace mpimedic::probe {
namespace {

namespace cuda = device::cuda;

struct DriverError : std::runtime_error {
  DriverError(const std::string& text, int result) : std::runtime_error(text), code(result) {}
  int code;
};

}  // namespace

template <class... Arguments>
int Gpu::attempt(const char* name, Arguments... arguments) const {
  const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(driver_, name));
  return function != nullptr ? function(arguments...) : cuda::not_found;
}

template <class... Arguments>
void Gpu::call(const char* name, Arguments... arguments) const {
  const int result = attempt(name, arguments...);
  if (result == cuda::success) return;
  const char* error = nullptr;
  attempt("cuGetErrorName", result, &error);
  throw DriverError(std::string(name) + " returned " + std::to_string(result) +
                        (error != nullptr ? std::string(" (") + error + ')' : ""),
                    result);
}

Gpu::Gpu() : driver_(dlopen("libcuda.so.1", RTLD_LAZY)), facts_(record::probe::gpu) {
  if (driver_ == nullptr) {
    facts_.add("problem", dlerror());
    return;
  }
  try {
    start();
    usable_ = true;
  } catch (const DriverError& error) {
    facts_.add("problem", error.what()).add("code", error.code);
  }
}

void Gpu::start() {
  if (Dl_info file{}; dladdr(dlsym(driver_, "cuInit"), &file) != 0) facts_.add("driver", file.dli_fname);
  int visible = 0;
  call("cuInit", 0U);
  call("cuDeviceGetCount", &visible);
  if (visible == 0) throw DriverError("the driver shows no device", cuda::no_device);
  const int ordinal = record::rank_on_node() % visible;
  int device = 0;
  call("cuDeviceGet", &device, ordinal);
  std::array<char, 256> name{};
  attempt("cuDeviceGetName", name.data(), static_cast<int>(name.size() - 1), device);
  std::array<char, 32> bus{};
  attempt("cuDeviceGetPCIBusId", bus.data(), static_cast<int>(bus.size() - 1), device);
  facts_.add("visible", visible).add("device", ordinal).add("name", name.data()).add("bus", bus.data());
  void* context = nullptr;
  call("cuDevicePrimaryCtxRetain", &context, device);
  call("cuCtxSetCurrent", context);
}

void* Gpu::allocate(record::Memory memory, std::size_t bytes) const {
  constexpr unsigned attach_global = 1;
  void* address = nullptr;
  int result = cuda::not_found;
  if (memory == record::Memory::device) result = attempt("cuMemAlloc_v2", &address, bytes);
  if (memory == record::Memory::pool) result = attempt("cuMemAllocAsync", &address, bytes, nullptr);
  if (memory == record::Memory::managed)
    result = attempt("cuMemAllocManaged", &address, bytes, attach_global);
  return result == cuda::success && attempt("cuCtxSynchronize") == cuda::success ? address : nullptr;
}

void Gpu::copy(void* to, const void* from, std::size_t bytes) const {
  call("cuMemcpy", to, from, bytes);
  call("cuCtxSynchronize");
}

}  // namespace mpimedic::probe
