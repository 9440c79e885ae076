#pragma once

#include <string>

#include "fixture.hpp"

namespace conformance {

// A module whose kernel "test" runs `body` with the address of a buffer in %buffer. The body starts on
// line 2.
inline std::string module_around(const std::string& body) {
  return ".version 6.3 .target sm_50 .address_size 64 .visible .entry test(.param .u64 buffer) {"
         " .reg .pred %p<4>; .reg .b32 %r<8>; .reg .b64 %buffer, %rd<8>; .reg .f32 %f<4>; .reg .f64 %fd<4>;"
         " ld.param.u64 %buffer, [buffer]; cvta.to.global.u64 %buffer, %buffer;\n" +
         body + "\nret; }";
}

inline CUfunction load_kernel(const std::string& body) {
  CUmodule module = nullptr;
  CUfunction kernel = nullptr;
  must(cuModuleLoadData(&module, module_around(body).c_str()));
  must(cuModuleGetFunction(&kernel, module, "test"));
  return kernel;
}

inline CUresult launch(CUfunction kernel, CUdeviceptr buffer, unsigned blocks = 1, unsigned threads = 1) {
  void* parameters[] = {&buffer};
  return cuLaunchKernel(kernel, blocks, 1, 1, threads, 1, 1, 0, nullptr, parameters, nullptr);
}

}  // namespace conformance
