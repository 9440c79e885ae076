#include "guard/serve/statuses.hpp"

#include <utility>

namespace mpimedic::guard::serve {
namespace {

// The return code does not tell whether MPI has set the error fields: once a user's error handler has
// returned, MPICH 5 reports success. So they hold this during the call.
constexpr int unset = -1;

}  // namespace

Statuses::Statuses(Invocation& invocation)
    : many_(invocation.call->at.statuses != none),
      size_(many_ ? invocation.integer(invocation.call->at.count) : 1) {
  const Index argument = many_ ? invocation.call->at.statuses : invocation.call->at.status;
  ours_ = invocation.arguments[argument] == abi::constants().status_ignore;
  if (ours_) {
    own_statuses_.grow_to(size_);
    invocation.set(argument, own_statuses_.data());
  }
  statuses_ = invocation.pointer(argument);
  if (!many_ || !valid()) return;
  errors_before_.grow_to(size_);
  for (int i = 0; i < size_; ++i) errors_before_[i] = std::exchange(abi::error_field(at(i)), unset);
}

void Statuses::read_errors(int result, int filled) {
  result_ = result;
  if (!many_) return;
  for (int i = 0; i < filled; ++i) {
    const int error = abi::error_field(at(i));
    if (error != unset && error != abi::success) hold_errors_ = true;
  }
  for (int i = 0; i < size_; ++i) {
    int& error = abi::error_field(at(i));
    if (error == unset) error = hold_errors_ && i < filled ? abi::success : errors_before_[i];
  }
  size_ = filled;
}

bool Statuses::is_pending(int position) const {
  return pmpi::class_of(error_at(position)) == abi::constants().error.pending;
}

void Statuses::set_error(int position, int error) {
  if (!std::exchange(hold_errors_, true)) {
    for (int i = 0; i < size_; ++i) abi::error_field(at(i)) = abi::success;
  }
  abi::error_field(at(position)) = error;
}

}  // namespace mpimedic::guard::serve
