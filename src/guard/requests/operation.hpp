// A call whose route outlives its wrapper: nonblocking, persistent, partitioned, one-sided or split.
#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "guard/process/failure.hpp"
#include "guard/route/route.hpp"

namespace mpimedic::guard {

using SharedOperation = std::shared_ptr<Operation>;

class Operation : public std::enable_shared_from_this<Operation> {
 public:
  // Without a GPU buffer it has no route, and serves only to `keep` something.
  static SharedOperation make(Invocation& invocation, const GpuBuffers& gpu = {},
                              const RouteChoice& choice = {});
  explicit Operation(const Invocation& invocation)
      : call_(*invocation.call),
        owner_(ErrorOwner::of(invocation)),
        comm_(owner_.handle),
        in_flight_(!persistent()) {}

  int post(Invocation& invocation) const {
    return route() != nullptr ? route()->post(invocation) : invocation.forward();
  }

  const Call& call() const { return call_; }
  // Of a call that has one, also once the program has freed it.
  Handle comm() const { return comm_; }
  bool persistent() const { return is_persistent(call_); }
  bool is_written() const { return written_; }
  bool in_flight() const;

  // Only for the thread whose call is on its request.
  StagedRoute* route() const { return route_.get(); }
  // Whether its delivery is due, and may share a transfer with others'. Not where other threads can reach it
  // too: through a window, or by its partitions.
  bool can_share_delivery() const;

  // Of a persistent one. False if it is in flight already. The caller takes its route through the start.
  bool start();
  void cancel_start();
  // A call on it has been left by a jump or an exception. Whatever comes next tells whether it had ended.
  void may_have_ended();

  // Any number of completion calls may report an operation. It is delivered once, unless the caller has.
  void finish(const Outcome& outcome, bool is_delivered = false);

  // Fetches partitions that are about to be sent, or delivers those that have arrived.
  void move_partitions(int first, int last);

  // Holds arguments that MPI reads for as long as the operation lives.
  void keep(std::shared_ptr<void> arguments) { arguments_ = std::move(arguments); }
  // For when MPI may use its memory at any later time. A cycle, since that needs no allocation.
  void keep_forever() { self_ = shared_from_this(); }

  // Errors belong to the call that began the operation, and go to its communicator, window or file.
  int fail(const Failure& failure) const;
  bool belongs_to(Handle comm) const;
  void change_owner(const ErrorOwner& owner);

 private:
  const Call& call_;
  ErrorOwner owner_;
  Handle comm_;
  mutable std::mutex mutex_;
  std::unique_ptr<StagedRoute> route_;
  std::shared_ptr<void> arguments_;
  SharedOperation self_;
  bool in_flight_;
  bool written_ = false;
  bool may_have_ended_ = false;
  bool will_be_reported_again_ = false;
};

// Runs `store`, which puts a started operation where its completion will find it.
template <class Store>
void store_or_keep(const SharedOperation& operation, const Store& store) {
  try {
    store();
  } catch (const std::bad_alloc&) {
    operation->keep_forever();
    throw;
  }
}

// Up to so many requests of one call need no allocation.
inline constexpr std::size_t usual_request_count = 8;

// Operations that MPI has finished, on their way to the GPU. All copies are in flight at once, and there is
// one wait. If that fails, each is tried alone, so that the failure goes to the operation that it belongs to.
class Delivery {
 public:
  struct Item {
    SharedOperation operation;
    Outcome outcome;
    int position = 0;  // the caller's
    bool is_in_transfer = false;
  };

  void reserve(std::size_t count) { items_.reserve(count); }
  void add(const SharedOperation& operation, const Outcome& outcome, int position = 0) {
    items_.push_back({operation, outcome, position});
  }
  std::span<const Item> items() const { return items_; }

  void start();
  // After `start`: whether `finish` would not wait.
  bool poll();

  // After `start`. One that fails does not keep the others from their data.
  template <class OnFailure>
  void finish(const OnFailure& on_failure) {
    if (transfer_ && attempt([&] { transfer_->finish(); })) transfer_.reset();
    for (const Item& item : items_) {
      const bool is_delivered = transfer_ && item.is_in_transfer;
      if (const auto failure = attempt([&] { item.operation->finish(item.outcome, is_delivered); }))
        on_failure(item, *failure);
    }
  }
  // Then it throws the first failure.
  void finish();

 private:
  record::SmallVector<Item, usual_request_count> items_;
  std::optional<Transfer> transfer_;
};

}  // namespace mpimedic::guard
