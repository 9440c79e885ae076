#include "device/library.hpp"

#include <dlfcn.h>

#include <algorithm>

#include "device/backend.hpp"
#include "device/loader_watch.hpp"

namespace mpimedic::device {

bool Library::attach(const char* soname) {
  if (is_attached()) return true;
  const std::string path = path_of_library(stem_);
  if (path.empty()) return false;
  void* found = soname != nullptr ? dlopen(soname, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  if (found == nullptr) found = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  found != nullptr ? handle_.store(found) : void(dlerror());
  return is_attached();
}

const char* Library::load(const char* soname) {
  handle_ = dlopen(soname, RTLD_LAZY);
  return is_attached() ? nullptr : dlerror();
}

void* Library::find(const char* symbol) const {
  void* address = dlsym(handle_.load(), symbol);
  if (address == nullptr) dlerror();
  return address;
}

std::string Library::file_of(const char* symbol) const {
  Dl_info object{};
  return dladdr(find(symbol), &object) != 0 ? object.dli_fname : "";
}

void Library::throw_error(const char* call, int code) const {
  const char* name = code == no_such_call ? "this version has no such call" : error_name_(code);
  throw Error{call, code, name != nullptr ? name : "an unknown error",
              std::ranges::count(kernel_faults_, code) > 0};
}

}  // namespace mpimedic::device
