#include "guard/requests/operation.hpp"

#include <utility>

#include "guard/process/activity.hpp"
#include "guard/process/recycler.hpp"

namespace mpimedic::guard {

SharedOperation Operation::make(Invocation& invocation, const GpuBuffers& gpu, direct::Posting& posting) {
  const Call& call = *invocation.call;
  SharedOperation made = std::allocate_shared<Operation>(Recycler<Operation>(), invocation);
  if (gpu.any()) made->written_ = made->passage_.emplace(invocation, gpu).staging().is_written();
  if (call.kind == Kind::partitioned) {
    made->partition_length_ = invocation.arguments[call.at.count];
    made->partition_moved_.resize(invocation.integer(call.at.partitions));
  }
  if (made->persistent()) return made;
  if (made->passage_) made->passage_->depart(posting);
  made->in_flight_ = true;
  return made;
}

SharedOperation Operation::make(Invocation& invocation, const GpuBuffers& gpu) {
  direct::Posting unnumbered;
  return make(invocation, gpu, unnumbered);
}

Passage* Operation::passage() {
  const bool is_private = call_.kind == Kind::nonblocking || call_.kind == Kind::persistent;
  return is_private && passage_ && in_flight() ? &*passage_ : nullptr;
}

bool Operation::in_flight() const {
  const std::lock_guard lock(mutex_);
  return in_flight_;
}

int Operation::fail(const Failure& failure) const {
  std::unique_lock lock(mutex_);
  const ErrorOwner owner = owner_;
  lock.unlock();
  return guard::fail(call_, owner, failure);
}

bool Operation::belongs_to(Handle comm) const {
  const std::lock_guard lock(mutex_);
  return owner_.raise == &pmpi::Comm_call_errhandler && owner_.handle == comm;
}

void Operation::change_owner(const ErrorOwner& owner) {
  const std::lock_guard lock(mutex_);
  owner_ = owner;
}

bool Operation::start() {
  const std::lock_guard lock(mutex_);
  if (in_flight_) return false;
  if (call_.kind == Kind::partitioned) {
    // Its partitions are not ready yet.
    partition_moved_.assign(partition_moved_.size(), false);
    activity::count_staged_call();
  }
  unreported_direct_bytes_ = 0;
  in_flight_ = true;
  return true;
}

void Operation::cancel_start() {
  const std::lock_guard lock(mutex_);
  in_flight_ = false;
  if (passage_) passage_->turn_back();
}

void Operation::finish(const Outcome& outcome) { settle(outcome, false); }

void Operation::finish_delivered(const Outcome& outcome) { settle(outcome, true); }

void Operation::settle(const Outcome& outcome, bool is_delivered) {
  const std::lock_guard lock(mutex_);
  if (unreported_direct_bytes_ > 0) direct::repair_status(outcome.status, unreported_direct_bytes_);
  if (!outcome.is_peek) unreported_direct_bytes_ = 0;
  if (!std::exchange(in_flight_, false) || !passage_) return;
  if (call_.kind != Kind::partitioned) {
    if (!is_delivered) passage_->deliver(outcome);
    if (outcome.is_peek) unreported_direct_bytes_ = passage_->bytes_received_direct();
  } else if (written_ && outcome.error == abi::success) {
    move_remaining_partitions(0, static_cast<int>(partition_moved_.size()) - 1);
  }
  if (!persistent()) passage_.reset();
}

void Operation::move_partitions(int first, int last) {
  const std::lock_guard lock(mutex_);
  // MPI reports a partition that is out of range.
  if (in_flight_ && first >= 0 && last < static_cast<int>(partition_moved_.size())) {
    move_remaining_partitions(first, last);
  }
}

void Operation::move_remaining_partitions(int first, int last) {
  if (first > last) return;
  const StagedBuffer& buffer = *passage_->staging().first_buffer();
  Transfer transfer(written_ ? Direction::to_program : Direction::to_staging);
  for (int partition = first; partition <= last; ++partition) {
    if (partition_moved_[partition]) continue;
    buffer.move_elements(transfer, partition * partition_length_, partition_length_);
  }
  transfer.finish();
  for (int partition = first; partition <= last; ++partition) {
    if (partition_moved_[partition]) continue;
    buffer.prepare_elements(partition * partition_length_, partition_length_);
    partition_moved_[partition] = true;
  }
}

}  // namespace mpimedic::guard
