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
  std::array<bool, max_buffers> unchecked_types{};

  static GpuBuffers of(const Invocation& invocation) {
    GpuBuffers found;
    for (std::size_t i = 0; i < invocation.call->buffer_count; ++i) {
      const Operand operand(invocation, invocation.call->buffers()[i]);
      found.memory[i] = operand.find_gpu_memory();
      found.unchecked_types[i] = found.memory[i] && operand.may_have_unchecked_types();
    }
    return found;
  }

  // The first error of Operand::check_types.
  std::optional<int> check_types(const Invocation& invocation) const {
    for (std::size_t i = 0; i < max_buffers; ++i) {
      if (!unchecked_types[i]) continue;
      if (const auto error = Operand(invocation, invocation.call->buffers()[i]).check_types()) return error;
    }
    return std::nullopt;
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
