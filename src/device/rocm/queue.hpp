// Copies through HSA, which the program's HIP never sees.
#pragma once

#include "device/dma/queue.hpp"
#include "device/rocm/hsa.hpp"

namespace mpimedic::device::rocm {

dma::Queue* new_queue(dma::Backend& backend, Gpu& gpu);

}  // namespace mpimedic::device::rocm
