// Copies on an immediate command list of our own.
#pragma once

#include "device/dma/queue.hpp"
#include "device/level_zero/loader.hpp"

namespace mpimedic::device::level_zero {

dma::Queue* new_queue(dma::Backend& backend, Gpu& gpu);

}  // namespace mpimedic::device::level_zero
