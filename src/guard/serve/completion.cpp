// The Wait, Test and Request_get_status families: whatever one of them reports is delivered before it
// returns.
#include <utility>
#include <vector>

#include "guard/serve/claimed_requests.hpp"
#include "guard/serve/handlers.hpp"

namespace mpimedic::guard::serve {
namespace {

using requests::Claim;

class Completion {
 public:
  Completion(Invocation& invocation, const Claim& claim)
      : invocation_(invocation), at_(invocation.call->at), claim_(claim) {
    const Index statuses = has_many_statuses() ? at_.statuses : at_.status;
    if (invocation.arguments[statuses] == abi::constants().status_ignore) {
      if (has_many_statuses()) own_statuses_.resize(invocation.integer(at_.count));
      invocation.set(statuses, has_many_statuses() ? own_statuses_.data() : &own_status_);
    }
    statuses_ = invocation.pointer(statuses);
    // MPI leaves these alone when it rejects the call.
    preset(at_.flag, 0);
    preset(at_.index, abi::undefined);
    preset(at_.outcount, 0);
  }

  Completion(const Completion&) = delete;
  Completion& operator=(const Completion&) = delete;

  // An error handler has thrown. MPI has completed the call's other requests all the same.
  ~Completion() {
    if (!settled_)
      deliver_reported(has_many_statuses() ? abi::constants().error.in_status : abi::constants().error.other);
  }

  int settle(int result) {
    deliver_reported(result);
    if (!failure_) return result;
    const int error = failed_->fail(*failure_);
    return has_many_statuses() ? abi::constants().error.in_status : error;
  }

 private:
  bool has_many_statuses() const { return at_.statuses != none; }

  void preset(Index index, int value) const {
    if (index != none && invocation_.arguments[index] != 0) *invocation_.pointer<int>(index) = value;
  }

  int result_at(Index index, int otherwise) const {
    return invocation_.arguments[index] != 0 ? *invocation_.pointer<int>(index) : otherwise;
  }

  void deliver_reported(int result) {
    settled_ = true;
    result_ = result;
    errors_in_statuses_ =
        result != abi::success && pmpi::class_of(result) == abi::constants().error.in_status;
    if (statuses_ == nullptr) return;
    if (at_.outcount != none) {
      status_count_ = result_at(at_.outcount, 0);
      for (int i = 0; i < status_count_; ++i) deliver(claim_.at(invocation_.pointer<int>(at_.indices)[i]), i);
    } else if (at_.index != none) {
      deliver(claim_.at(result_at(at_.index, abi::undefined)), 0);
    } else {
      status_count_ = has_many_statuses() ? invocation_.integer(at_.count) : 1;
      for (const Claim::Item& item : claim_.items()) {
        if (claim_.was_freed(item) || is_reported(item)) deliver(&item, item.position);
      }
    }
  }

  // For the calls that report all of their requests or none.
  bool is_reported(const Claim::Item& item) const {
    if (has_many_statuses() && result_ != abi::success && !errors_in_statuses_) return false;
    if (has_many_statuses() && errors_in_statuses_) {
      return pmpi::class_of(error_at(item.position)) != abi::constants().error.pending;
    }
    return at_.flag == none || result_at(at_.flag, 0) != 0;
  }

  int error_at(std::size_t position) const {
    return has_many_statuses() && errors_in_statuses_ ? abi::error_field(abi::status_at(statuses_, position))
                                                      : result_;
  }

  void deliver(const Claim::Item* item, std::size_t position) {
    if (item == nullptr) return;
    void* status = abi::status_at(statuses_, position);
    const std::optional<Failure> failure = attempt([&] {
      item->operation->finish({error_at(position), status});
    });
    if (!failure) return;
    failure_ = failure;
    failed_ = item->operation.get();
    if (!has_many_statuses()) return;
    if (!std::exchange(errors_in_statuses_, true)) {
      for (int i = 0; i < status_count_; ++i) abi::error_field(abi::status_at(statuses_, i)) = abi::success;
    }
    abi::error_field(status) = failure->error_class();
  }

  const Invocation& invocation_;
  const Roles& at_;
  const Claim& claim_;
  abi::StatusSlot own_status_;
  std::vector<abi::StatusSlot> own_statuses_;
  void* statuses_ = nullptr;
  int status_count_ = 0;
  int result_ = abi::success;
  bool errors_in_statuses_ = false;
  bool settled_ = false;
  std::optional<Failure> failure_;
  const Operation* failed_ = nullptr;
};

}  // namespace

int completion(Invocation& invocation) {
  if (!requests::any()) return invocation.forward();
  const ClaimedRequests claimed(invocation);
  if (claimed->items().empty()) return invocation.forward();
  Completion completion(invocation, *claimed);
  return completion.settle(invocation.forward());
}

}  // namespace mpimedic::guard::serve
