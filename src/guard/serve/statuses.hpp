// The statuses of a completion call: the program's, or ours where it ignores them.
#pragma once

#include "guard/requests/registry.hpp"

namespace mpimedic::guard::serve {

class Statuses {
 public:
  explicit Statuses(Invocation& invocation);
  Statuses(const Statuses&) = delete;
  Statuses& operator=(const Statuses&) = delete;

  bool valid() const { return statuses_ != nullptr; }
  // An array, in which each status may carry its own error.
  bool many() const { return many_; }
  bool are_ours() const { return ours_; }
  int size() const { return size_; }
  void* at(int position) const { return abi::status_at(statuses_, position); }

  // After the call, which returned `result` and filled the first `filled` statuses.
  void read_errors(int result, int filled);
  bool hold_errors() const { return hold_errors_; }
  int error_at(int position) const { return hold_errors_ ? abi::error_field(at(position)) : result_; }
  bool is_pending(int position) const;
  void set_error(int position, int error);

 private:
  bool many_;
  bool ours_ = false;
  int size_;
  void* statuses_ = nullptr;

  record::SmallVector<abi::StatusSlot, requests::Claim::usual_size> own_statuses_;
  record::SmallVector<int, requests::Claim::usual_size> errors_before_;
  int result_ = abi::success;
  bool hold_errors_ = false;
};

}  // namespace mpimedic::guard::serve
