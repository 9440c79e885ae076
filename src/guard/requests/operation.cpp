#include "guard/requests/operation.hpp"

#include <utility>

#include "guard/process/activity.hpp"

namespace mpimedic::guard {

Operation::Operation(Invocation& invocation, const GpuBuffers& gpu)
    : call_(*invocation.call), owner_(ErrorOwner::of(invocation)) {
  if (gpu.any()) written_ = staging_.emplace(invocation, gpu).is_written();
  if (call_.kind == Kind::partitioned) {
    partition_length_ = invocation.arguments[call_.at.count];
    partition_moved_.resize(invocation.integer(call_.at.partitions));
  }
  if (!persistent()) start();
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
  } else if (staging_) {
    staging_->fetch();
  }
  in_flight_ = true;
  return true;
}

void Operation::cancel_start() {
  const std::lock_guard lock(mutex_);
  in_flight_ = false;
}

void Operation::finish(const Outcome& outcome) {
  const std::lock_guard lock(mutex_);
  if (!std::exchange(in_flight_, false) || !staging_) return;
  if (call_.kind != Kind::partitioned) {
    staging_->deliver(outcome);
  } else if (written_ && outcome.error == abi::success) {
    move_remaining_partitions(0, static_cast<int>(partition_moved_.size()) - 1);
  }
  if (!persistent()) staging_.reset();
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
  Transfer transfer(written_ ? Direction::to_program : Direction::to_staging);
  for (int partition = first; partition <= last; ++partition) {
    if (partition_moved_[partition]) continue;
    staging_->first_buffer().move_elements(transfer, partition * partition_length_, partition_length_);
  }
  transfer.finish();
  for (int partition = first; partition <= last; ++partition) {
    if (partition_moved_[partition]) continue;
    staging_->first_buffer().prepare_elements(partition * partition_length_, partition_length_);
    partition_moved_[partition] = true;
  }
}

}  // namespace mpimedic::guard
