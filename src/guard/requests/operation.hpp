// A staged call that outlives its wrapper: nonblocking, persistent, partitioned, one-sided or split.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "guard/direct/passage.hpp"
#include "guard/process/failure.hpp"

namespace mpimedic::guard {

class Operation;
using SharedOperation = std::shared_ptr<Operation>;

class Operation : public std::enable_shared_from_this<Operation> {
 public:
  // Stages the invocation's GPU buffers; a call that is not persistent is also started.
  static SharedOperation make(Invocation& invocation, const GpuBuffers& gpu, direct::Posting& posting);
  static SharedOperation make(Invocation& invocation, const GpuBuffers& gpu);
  explicit Operation(const Invocation& invocation)
      : call_(*invocation.call), owner_(ErrorOwner::of(invocation)) {}

  bool persistent() const { return call_.kind == Kind::persistent || call_.kind == Kind::partitioned; }
  bool is_written() const { return written_; }
  bool in_flight() const;

  // Its data, while that may move in one transfer with other requests' data. Null where other threads can
  // reach it too: through a window, or by its partitions.
  Passage* passage();

  // Of a persistent one. False if it is in flight already. The caller sees to the departure of its `passage`.
  bool start();
  void cancel_start();

  // Delivers, if that has not happened yet. Any number of completion calls may report an operation.
  void finish(const Outcome& outcome);
  // The same, when the caller has delivered its `passage`.
  void finish_delivered(const Outcome& outcome);

  // Fetches a partition that is about to be sent, or delivers one that has arrived.
  void move_partitions(int first, int last);

  // A persistent send cannot change its count. This one, of no bytes, stands in for it when it goes direct.
  Handle empty_twin() const { return empty_twin_; }
  void set_empty_twin(Handle request) { empty_twin_ = request; }
  bool has_sent_direct() const { return passage_ && passage_->has_sent_direct(); }

  // Holds arguments that MPI reads for as long as the operation lives.
  void keep(std::shared_ptr<void> arguments) { arguments_ = std::move(arguments); }
  // For when MPI may use its memory at any later time. A cycle, since that needs no allocation.
  void keep_forever() { self_ = shared_from_this(); }

  // Errors belong to the call that began the operation, and go to its communicator, window or file.
  int fail(const Failure& failure) const;
  bool belongs_to(Handle comm) const;
  void change_owner(const ErrorOwner& owner);

 private:
  void settle(const Outcome& outcome, bool is_delivered);
  void move_remaining_partitions(int first, int last);

  const Call& call_;
  ErrorOwner owner_;
  mutable std::mutex mutex_;
  std::optional<Passage> passage_;
  std::shared_ptr<void> arguments_;
  SharedOperation self_;
  bool written_ = false;
  bool in_flight_ = false;
  Handle empty_twin_ = 0;
  std::int64_t unreported_direct_bytes_ = 0;
  std::int64_t partition_length_ = 0;
  std::vector<bool> partition_moved_;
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

}  // namespace mpimedic::guard
