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
  if (cuda::driver_found()) return true;
  if (surely_absent()) return false;
  const std::uint64_t libraries = libraries_ever_loaded();
  // A search that misses costs 40 microseconds.
  if (libraries != libraries_at_last_search.load()) {
    if (void* found = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD)) {
      driver.store(found);
    } else {
      dlerror();
      libraries_at_last_search.store(libraries);
    }
  }
  return cuda::driver_found();
}

bool driver_loaded_by_now() {
  if (cuda::driver_found()) return true;
  if (surely_absent()) return false;
  const LoaderMark bookmark = bookmark_if_due();
  if (driver_loaded()) return true;
  if (bookmark != nullptr) set_anchor(bookmark);
  return false;
}

void watch_for_driver(LoaderMark mark) {
  const LoaderMark anchor = hold_last_library(mark);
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

bool cuda::driver_found() { return driver.load(std::memory_order_acquire) != nullptr; }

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
