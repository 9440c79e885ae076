#include "guard/staging/staging.hpp"

#include <algorithm>

namespace mpimedic::guard {

Staging::Staging(Invocation& invocation, const GpuBuffers& gpu)
    : buffer_count_(invocation.call->buffer_count) {
  // Buffers share arguments, so each is described by the call as it came.
  const Invocation original = invocation;
  for (std::size_t i = 0; i < max_buffers; ++i) {
    if (!gpu.memory[i]) continue;
    Operand operand(original, original.call->buffers()[i]);
    operand.load_neighbours();
    buffers_[i].emplace(invocation, operand, *gpu.memory[i]);
  }
}

bool Staging::is_written() const {
  return std::ranges::any_of(buffers_, [](const auto& buffer) { return buffer && buffer->is_written(); });
}

bool Staging::needs_status() const {
  return std::ranges::any_of(buffers_, [](const auto& buffer) { return buffer && buffer->needs_status(); });
}

void Staging::mark() const {
  for (const auto& buffer : buffers_) {
    if (buffer) buffer->mark();
  }
}

void Staging::fetch(Transfer& transfer) const {
  for (const auto& buffer : buffers_) {
    if (buffer) buffer->fetch(transfer);
  }
}

void Staging::prepare() {
  for (auto& buffer : buffers_) {
    if (buffer) buffer->prepare();
  }
}

void Staging::deliver(Transfer& transfer, const Outcome& outcome) {
  for (auto& buffer : buffers_) {
    if (buffer && buffer->is_written()) buffer->deliver(transfer, outcome);
  }
}

}  // namespace mpimedic::guard
