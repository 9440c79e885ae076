// The makers of the GPUs that mpimedic knows.
#pragma once

#include <array>

namespace mpimedic::record {

enum class GpuVendor : unsigned char { nvidia, amd, intel };

inline constexpr std::array gpu_vendors{GpuVendor::nvidia, GpuVendor::amd, GpuVendor::intel};

// The software through which programs use them.
constexpr const char* runtime_of(GpuVendor vendor) {
  constexpr const char* names[] = {"CUDA", "ROCm", "Level Zero"};
  return names[static_cast<int>(vendor)];
}

}  // namespace mpimedic::record
