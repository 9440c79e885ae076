// What the MPI itself says of its GPU support.
#pragma once

#include "abi/pmpi.hpp"
#include "record/gpu_vendor.hpp"

namespace mpimedic::pmpi {

// The first argument of MPIX_GPU_query_support.
inline constexpr record::ByVendor<int> gpu_query_kinds{0, 2, 1};

// Only once MPI has started.
bool claims_gpu(record::GpuVendor vendor);

}  // namespace mpimedic::pmpi
