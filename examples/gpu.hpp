// The CUDA driver, loaded at run time, so that the example builds without the CUDA toolkit.
#pragma once

#include <dlfcn.h>

#include <cstddef>
#include <stdexcept>
#include <string>
#include <vector>

class Gpu {
 public:
  // A function of the driver, which throws where that fails.
  template <class... Arguments>
  class Call {
   public:
    Call(const Gpu& gpu, const char* name)
        : name_(name), function_(reinterpret_cast<int (*)(Arguments...)>(gpu.find(name))) {
      if (function_ == nullptr) throw std::runtime_error(std::string("the CUDA driver has no ") + name);
    }

    void operator()(Arguments... arguments) const {
      const int result = function_(arguments...);
      if (result != 0)
        throw std::runtime_error(name_ + (" failed with CUDA error " + std::to_string(result)));
    }

   private:
    const char* name_;
    int (*function_)(Arguments...);
  };

  // The ranks of one node take its GPUs in turn.
  explicit Gpu(int rank_on_node) : library_(dlopen("libcuda.so.1", RTLD_NOW)) {
    if (library_ == nullptr) throw std::runtime_error(std::string("no CUDA driver: ") + dlerror());
    int devices = 0;
    void* context = nullptr;
    call("cuInit", 0U);
    call("cuDeviceGetCount", &devices);
    if (devices == 0) throw std::runtime_error("no GPU");
    call("cuDeviceGet", &device_, rank_on_node % devices);
    call("cuDevicePrimaryCtxRetain", &context, device_);
    call("cuCtxSetCurrent", context);
  }

  std::string name() const {
    char text[128];
    call("cuDeviceGetName", text, static_cast<int>(sizeof text), device_);
    return text;
  }

  double* upload(const std::vector<double>& values, bool managed) const {
    constexpr unsigned attach_global = 1;
    const std::size_t bytes = values.size() * sizeof(double);
    double* memory = nullptr;
    managed ? call("cuMemAllocManaged", &memory, bytes, attach_global)
            : call("cuMemAlloc_v2", &memory, bytes);
    call("cuMemcpyHtoD_v2", memory, values.data(), bytes);
    wait();
    return memory;
  }

  std::vector<double> download(const double* memory, std::size_t count) const {
    std::vector<double> values(count);
    call("cuMemcpyDtoH_v2", values.data(), memory, count * sizeof(double));
    return values;
  }

  void free(double* memory) const { call("cuMemFree_v2", memory); }

  void* load_kernel(const char* ptx, const char* name) const {
    void* module = nullptr;
    void* kernel = nullptr;
    call("cuModuleLoadData", &module, ptx);
    call("cuModuleGetFunction", &kernel, module, name);
    return kernel;
  }

  // Starts at least `columns` by `rows` threads.
  template <class... Arguments>
  void launch(void* kernel, unsigned columns, unsigned rows, Arguments... arguments) const {
    constexpr unsigned edge = 16;
    void* pointers[] = {&arguments...};
    void* const default_stream = nullptr;
    void** const no_extras = nullptr;
    call("cuLaunchKernel", kernel, (columns + edge - 1) / edge, (rows + edge - 1) / edge, 1U, edge, edge, 1U,
         0U, default_stream, pointers, no_extras);
  }

  void wait() const { call("cuCtxSynchronize"); }

  template <class... Arguments>
  void call(const char* name, Arguments... arguments) const {
    Call<Arguments...>(*this, name)(arguments...);
  }

  void* find(const char* name) const { return dlsym(library_, name); }
  int device() const { return device_; }

 private:
  void* library_;
  int device_ = 0;
};
