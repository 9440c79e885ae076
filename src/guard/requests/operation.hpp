// A staged call that outlives its wrapper: nonblocking, persistent, partitioned, one-sided or split.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "guard/process/failure.hpp"
#include "guard/staging/staging.hpp"

namespace mpimedic::guard {

class Operation : public std::enable_shared_from_this<Operation> {
 public:
  // Stages the invocation's GPU buffers; a call that is not persistent is also started.
  Operation(Invocation& invocation, const GpuBuffers& gpu);

  bool persistent() const { return call_.kind == Kind::persistent || call_.kind == Kind::partitioned; }
  bool is_written() const { return written_; }
  bool in_flight() const;

  // Whether it was started by this call.
  bool start();
  // Delivers, if that has not happened yet. Any number of completion calls may report an operation.
  void finish(const Outcome& outcome);
  void cancel_start();

  // Fetches a partition that is about to be sent, or delivers one that has arrived.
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
  void move_remaining_partitions(int first, int last);

  const Call& call_;
  ErrorOwner owner_;
  mutable std::mutex mutex_;
  std::optional<Staging> staging_;
  std::shared_ptr<void> arguments_;
  std::shared_ptr<Operation> self_;
  bool written_ = false;
  bool in_flight_ = false;
  std::int64_t partition_length_ = 0;
  std::vector<bool> partition_moved_;
};

using SharedOperation = std::shared_ptr<Operation>;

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
