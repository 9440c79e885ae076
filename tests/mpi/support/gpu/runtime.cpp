#include "mpi/support/gpu/runtime.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <stdexcept>

namespace mpimedic::test::driver {

void check(const char* name, int result) {
  if (result != 0) throw std::runtime_error(name + (" failed with " + std::to_string(result)));
}

bool Runtime::has(Capability capability) const {
  return std::ranges::count(description_.capabilities, capability) > 0;
}

const char* Runtime::call_for(Role role) const {
  for (const auto& [its_role, call] : description_.calls) {
    if (its_role == role) return call;
  }
  if (role != Role::any) lacks("call for that role");
  return "*";
}

void* Runtime::find(const char* function) {
  std::call_once(loaded_, [this] {
    for (const char* library : description_.libraries) {
      if (library_ == nullptr) library_ = dlopen(library, RTLD_NOW);
    }
  });
  if (library_ == nullptr) throw std::runtime_error(std::string("cannot load ") + description_.libraries[0]);
  return dlsym(library_, function);
}

void* Runtime::require(const char* function) {
  void* found = find(function);
  if (found == nullptr) throw std::runtime_error(std::string("the driver has no ") + function);
  return found;
}

std::string Runtime::control_name(const char* suffix) const {
  return std::string(description_.control_prefix) + suffix;
}

void Runtime::start() {
  std::call_once(started_, [this] {
    initialise();
    device_count_ = start_devices();
  });
}

int Runtime::device_count() {
  start();
  return device_count_;
}

void Runtime::lacks(const char* what) const {
  throw std::logic_error(std::string(name()) + " has no " + what);
}

}  // namespace mpimedic::test::driver
