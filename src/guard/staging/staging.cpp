#include "guard/staging/staging.hpp"

#include <algorithm>

#include "guard/process/activity.hpp"

namespace mpimedic::guard {

Staging::Staging(Invocation& invocation, const GpuBuffers& gpu) : gpu_(gpu) {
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

void Staging::fetch() {
  Transfer transfer(Direction::to_staging);
  for (std::size_t i = 0; i < max_buffers; ++i) {
    if (!buffers_[i]) continue;
    transfer.expect(*gpu_.memory[i]);
    buffers_[i]->fetch(transfer);
  }
  transfer.finish();
  for (auto& buffer : buffers_) {
    if (buffer) buffer->prepare();
  }
  activity::count_staged_call();
}

void Staging::deliver(const Outcome& outcome) {
  Transfer transfer(Direction::to_program);
  for (std::size_t i = 0; i < max_buffers; ++i) {
    if (!buffers_[i] || !buffers_[i]->is_written()) continue;
    transfer.expect(*gpu_.memory[i]);
    buffers_[i]->deliver(transfer, outcome);
  }
  transfer.finish();
}

}  // namespace mpimedic::guard
