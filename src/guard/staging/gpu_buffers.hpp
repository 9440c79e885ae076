// Which of a call's buffers touch GPU memory.
#pragma once

#include <array>
#include <optional>

#include "device/device.hpp"
#include "guard/staging/operand.hpp"

namespace mpimedic::guard {

struct GpuBuffers {
  // By position among the call's buffers.
  std::array<std::optional<device::Allocation>, max_buffers> memory;

  static GpuBuffers of(const Invocation& invocation) {
    GpuBuffers found;
    for (std::size_t i = 0; i < invocation.call->buffer_count; ++i) {
      found.memory[i] = Operand(invocation, invocation.call->buffers()[i]).find_gpu_memory();
    }
    return found;
  }

  // The position of the first, or `max_buffers`.
  std::size_t first() const {
    std::size_t i = 0;
    while (i < max_buffers && !memory[i]) ++i;
    return i;
  }

  bool any() const { return first() < max_buffers; }
};

}  // namespace mpimedic::guard
