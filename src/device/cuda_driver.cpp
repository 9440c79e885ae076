#include "device/cuda_driver.hpp"

#include <dlfcn.h>

#include <array>

#include "device/device.hpp"

namespace mpimedic::device {
namespace {

constinit std::atomic<void*> driver{nullptr};
constinit std::atomic<std::uint64_t> libraries_at_last_search{0};

}  // namespace

bool driver_loaded() {
  if (driver_found()) return true;
  if (surely_absent()) return false;
  const std::uint64_t libraries = libraries_ever_loaded();
  if (libraries == libraries_at_last_search.load()) return false;
  // Every file of the driver has that in its name.
  if (has_library({"libcuda.so"})) {
    if (void* found = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD)) {
      driver.store(found);
      return true;
    }
    dlerror();
  }
  libraries_at_last_search.store(libraries);
  return false;
}

bool driver_found() { return driver.load(std::memory_order_acquire) != nullptr; }

void watch_for_driver(LoaderMark anchor) {
  if (anchor != nullptr && !driver_loaded()) set_anchor(anchor);
}

std::string driver_file() {
  Dl_info object{};
  return dladdr(cuda::find_symbol("cuInit"), &object) != 0 ? object.dli_fname : "";
}

std::string visible_devices() {
  std::string names;
  int count = 0;
  cuda::device_count.try_call(&count);
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    int device = 0;
    std::array<char, 256> name{};
    if (cuda::device_get.try_call(&device, ordinal) == cuda::success)
      cuda::device_name.try_call(name.data(), name.size() - 1, device);
    names.append(name.data()) += '\n';
  }
  return names;
}

void* cuda::find_symbol(const char* name) {
  void* address = dlsym(driver.load(), name);
  if (address == nullptr) dlerror();
  return address;
}

void cuda::throw_error(const char* call, int code) {
  const char* name = nullptr;
  if (error_name.try_call(code, &name) != success || name == nullptr) name = "an unknown error";
  throw Error{call, code, name};
}

}  // namespace mpimedic::device
