#include "guard/route/staged.hpp"

#include <algorithm>

#include "guard/direct/offer.hpp"
#include "guard/process/activity.hpp"

namespace mpimedic::guard {

StagedRoute::StagedRoute(Invocation& invocation, const GpuBuffers& gpu, bool shares_receive_buffer)
    : buffer_count_(invocation.call->buffer_count) {
  // Buffers share arguments, so each is described by the call as it came.
  const Invocation original = invocation;
  for (std::size_t i = 0; i < buffer_count_; ++i) {
    if (!gpu.memory[i]) continue;
    Operand operand(original, original.call->buffers()[i]);
    operand.load_neighbours();
    buffers_[i] = std::make_unique<StagedBuffer>(invocation, operand, *gpu.memory[i],
                                                 shares_receive_buffer && i + 1 == buffer_count_);
  }
}

bool StagedRoute::is_written() const {
  return std::ranges::any_of(buffers_, [](const auto& buffer) { return buffer && buffer->is_written(); });
}

bool StagedRoute::needs_status() const {
  return std::ranges::any_of(buffers_, [](const auto& buffer) { return buffer && buffer->needs_status(); });
}

bool StagedRoute::do_without_status() {
  return std::ranges::all_of(buffers_,
                             [](const auto& buffer) { return !buffer || buffer->do_without_status(); });
}

bool StagedRoute::has_memory() const {
  return std::ranges::all_of(buffers_, [](const auto& buffer) { return !buffer || buffer->has_memory(); });
}

void StagedRoute::mark() const {
  for (const auto& buffer : buffers_) {
    if (buffer) buffer->mark();
  }
}

int StagedRoute::post(Invocation& invocation) {
  if (!is_persistent(*invocation.call)) {
    mark();
    fetch_alone();
  }
  return invocation.forward();
}

int StagedRoute::start(void* /*handle*/, const ledger::MessageNumber& /*message*/) {
  mark();
  return abi::success;
}

void StagedRoute::fetch(Transfer& transfer, const ledger::MessageNumber& /*message*/) {
  for (const auto& buffer : buffers_) {
    if (buffer) buffer->fetch(transfer);
  }
}

void StagedRoute::fetched() {
  activity::count_staged_call();
  for (auto& buffer : buffers_) {
    if (buffer) buffer->prepare();
  }
}

// A message without a number cannot go direct.
void StagedRoute::fetch_alone() {
  release();
  Transfer transfer(Direction::to_staging);
  fetch(transfer, {});
  transfer.finish();
  fetched();
}

void StagedRoute::finish(Transfer& transfer, const Outcome& outcome) {
  for (auto& buffer : buffers_) {
    if (!buffer || !buffer->is_written()) continue;
    if (buffer->needs_status()) direct::check_for_stray_token(outcome, *buffer);
    buffer->deliver(transfer, outcome);
  }
}

void StagedRoute::finish_alone(const Outcome& outcome) {
  Transfer transfer(Direction::to_program);
  finish(transfer, outcome);
  transfer.finish();
}

PartitionedRoute::PartitionedRoute(Invocation& invocation, const GpuBuffers& gpu)
    : StagedRoute(invocation, gpu),
      length_(invocation.arguments[invocation.call->at.count]),
      has_moved_(invocation.integer(invocation.call->at.partitions)) {}

int PartitionedRoute::start(void* /*handle*/, const ledger::MessageNumber& /*message*/) {
  has_moved_.assign(has_moved_.size(), false);
  activity::count_staged_call();
  return abi::success;
}

void PartitionedRoute::finish(Transfer& /*transfer*/, const Outcome& outcome) {
  if (is_written() && outcome.error == abi::success)
    move_partitions(0, static_cast<int>(has_moved_.size()) - 1);
}

void PartitionedRoute::move_partitions(int first, int last) {
  // MPI reports a partition that is out of range.
  if (first < 0 || last >= std::ssize(has_moved_)) return;
  Transfer transfer(is_written() ? Direction::to_program : Direction::to_staging);
  for (int partition = first; partition <= last; ++partition) {
    if (!has_moved_[partition]) first_buffer().move_elements(transfer, partition * length_, length_);
  }
  transfer.finish();
  for (int partition = first; partition <= last; ++partition) {
    if (!has_moved_[partition]) first_buffer().prepare_elements(partition * length_, length_);
    has_moved_[partition] = true;
  }
}

}  // namespace mpimedic::guard
