// How each vendor's GPUs show in a process and on a node, and what the MPIs call them.
#pragma once

#include <glob.h>

#include <algorithm>
#include <string_view>

#include "record/gpu_vendor.hpp"
#include "record/text.hpp"

namespace mpimedic::record {

// Lists have spaces between their words.
struct GpuSoftware {
  std::string_view driver;      // the start of the name of the library that the guard asks
  std::string_view libraries;   // likewise, of all that show a use of these GPUs
  std::string_view visibility;  // the variables that choose a rank's GPUs
  const char* cards;            // a pattern that finds a file for each GPU of the node
  const char* cray_gtl;
  std::string_view in_mpi;  // in the names of Open MPI's components and of UCX's transports
};

inline constexpr ByVendor<GpuSoftware> gpu_software{
    {"libcuda.so", "libcuda.so libcudart.so libmpi_gtl_cuda", "CUDA_VISIBLE_DEVICES",
     "/proc/driver/nvidia/gpus/*", "libmpi_gtl_cuda.so.0", "cuda"},
    {"libhsa-runtime64.so", "libhsa-runtime64.so libamdhip64.so libmpi_gtl_hsa",
     "ROCR_VISIBLE_DEVICES HIP_VISIBLE_DEVICES CUDA_VISIBLE_DEVICES", "/sys/bus/pci/drivers/amdgpu/*:*",
     "libmpi_gtl_hsa.so.0", "rocm"},
    {"libze_loader.so", "libze_loader.so libze_intel_gpu.so libmpi_gtl_ze",
     "ZE_AFFINITY_MASK ZE_FLAT_DEVICE_HIERARCHY", "/sys/bus/pci/drivers/{i915,xe}/*:*", "libmpi_gtl_ze.so.0",
     "ze"}};

inline GpuVendors vendors_of_library(std::string_view path) {
  return GpuVendors::where([name = file_name(path)](GpuVendor vendor) {
    return std::ranges::any_of(split(gpu_software[vendor].libraries, " "),
                               [name](std::string_view start) { return name.starts_with(start); });
  });
}

inline int count_files(const char* pattern) {
  glob_t found{};
  const std::size_t count = glob(pattern, GLOB_BRACE, nullptr, &found) == 0 ? found.gl_pathc : 0;
  globfree(&found);
  return static_cast<int>(count);
}

// Whether or not this process may use them.
inline int gpus_on_node(GpuVendor vendor) { return count_files(gpu_software[vendor].cards); }

inline GpuVendors vendors_on_node() {
  return GpuVendors::where([](GpuVendor vendor) { return gpus_on_node(vendor) > 0; });
}

}  // namespace mpimedic::record
