#include "guard/requests/operation.hpp"

#include <utility>

#include "guard/process/lifetime.hpp"

namespace mpimedic::guard {

SharedOperation Operation::make(Invocation& invocation, const GpuBuffers& gpu, const RouteChoice& choice) {
  SharedOperation made = std::allocate_shared<Operation>(Recycled::Allocator<Operation>(), invocation);
  if (!gpu.any()) return made;
  made->route_ = open_route(choice, invocation, gpu);
  made->written_ = made->route_->is_written();
  return made;
}

bool Operation::in_flight() const {
  const std::lock_guard lock(mutex_);
  return in_flight_;
}

bool Operation::can_share_delivery() const {
  return (call_.kind == Kind::nonblocking || call_.kind == Kind::persistent) && route() != nullptr &&
         in_flight();
}

bool Operation::start() {
  const std::lock_guard lock(mutex_);
  will_be_reported_again_ = false;
  const bool was_in_flight = std::exchange(in_flight_, true);
  return std::exchange(may_have_ended_, false) || !was_in_flight;
}

void Operation::cancel_start() {
  const std::lock_guard lock(mutex_);
  in_flight_ = false;
}

void Operation::may_have_ended() {
  const std::lock_guard lock(mutex_);
  may_have_ended_ = in_flight_;
}

void Operation::finish(const Outcome& outcome, bool is_delivered) {
  const std::lock_guard lock(mutex_);
  const bool was_in_flight = in_flight_;
  // If a look at it fails to deliver, the call that ends it tries again.
  in_flight_ = was_in_flight && outcome.is_peek;
  may_have_ended_ = false;
  if (route() != nullptr && was_in_flight && !is_delivered) route_->finish_alone(outcome);
  if (route() != nullptr && will_be_reported_again_) route_->repair(outcome.status);
  in_flight_ = false;
  will_be_reported_again_ = outcome.is_peek && (was_in_flight || will_be_reported_again_);
  if (!persistent() && !will_be_reported_again_) route_.reset();
}

void Operation::move_partitions(int first, int last) {
  const std::lock_guard lock(mutex_);
  if (route_ && in_flight_) route_->move_partitions(first, last);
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

void Delivery::start() {
  if (items_.empty()) return;
  const std::optional<Failure> failure = attempt([&] {
    transfer_.emplace(Direction::to_program);
    for (Item& item : items_) {
      item.is_in_transfer = item.operation->can_share_delivery();
      if (item.is_in_transfer) item.operation->route()->finish(*transfer_, item.outcome);
    }
    transfer_->start();
  });
  if (failure) transfer_.reset();
}

bool Delivery::poll() {
  bool has_ended = true;
  if (transfer_ && attempt([&] { has_ended = transfer_->poll(); })) transfer_.reset();
  return has_ended;
}

void Delivery::finish() {
  FirstFailure first;
  finish([&](const Item& /*item*/, const Failure& failure) { first.note(failure); });
  first.throw_if_any();
}

}  // namespace mpimedic::guard
