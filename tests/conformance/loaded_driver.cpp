#include "loaded_driver.hpp"

#include <dlfcn.h>

#include <stdexcept>
#include <string>

namespace conformance {

void* find_symbol(const char* name) {
  static void* const library = [] {
    void* opened = dlopen("libcuda.so.1", RTLD_NOW);
    if (opened == nullptr) throw std::runtime_error(dlerror());
    return opened;
  }();
  return dlsym(library, name);
}

void* require_symbol(const char* name) {
  void* symbol = find_symbol(name);
  if (symbol == nullptr) throw std::runtime_error(std::string("the driver has no ") + name);
  return symbol;
}

void must(CUresult result, const char* file, int line) {
  if (result == CUDA_SUCCESS) return;
  throw std::runtime_error(file + (":" + std::to_string(line)) + ": CUDA error " + std::to_string(result));
}

}  // namespace conformance
