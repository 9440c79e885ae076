// The Wait, Test and Request_get_status families: whatever one of them reports is delivered before it
// returns.

#include "guard/serve/claimed_requests.hpp"
#include "guard/serve/handlers.hpp"
#include "guard/serve/statuses.hpp"

namespace mpimedic::guard::serve {
namespace {

using requests::Claim;

class Completion {
 public:
  Completion(Invocation& invocation, const Claim& claim)
      : invocation_(invocation), at_(invocation.call->at), claim_(claim), statuses_(invocation) {
    reported_.reserve(claim.items().size());
    // MPI leaves these alone when it rejects the call.
    preset(at_.flag, 0);
    preset(at_.index, abi::undefined);
    preset(at_.outcount, 0);
  }

  Completion(const Completion&) = delete;
  Completion& operator=(const Completion&) = delete;

  // An error handler has thrown. MPI has completed the call's other requests all the same.
  ~Completion() {
    if (!settled_) deliver_reported(abi::constants().error.other);
  }

  int settle(int result) {
    deliver_reported(result);
    if (!failure_) return result;
    const int error = failed_->fail(*failure_);
    return statuses_.many() ? abi::constants().error.in_status : error;
  }

 private:
  struct Report {
    Operation* operation = nullptr;
    int position = 0;
    Outcome outcome;
  };
  using Reports = record::SmallVector<Report, Claim::usual_size>;

  void preset(Index index, int value) const {
    if (index != none && invocation_.arguments[index] != 0) *invocation_.pointer<int>(index) = value;
  }

  int result_at(Index index, int otherwise) const {
    return invocation_.arguments[index] != 0 ? *invocation_.pointer<int>(index) : otherwise;
  }

  void deliver_reported(int result) {
    settled_ = true;
    if (!statuses_.valid()) return;
    statuses_.read_errors(result, at_.outcount != none ? result_at(at_.outcount, 0) : statuses_.size());

    if (at_.outcount != none) {
      for (int i = 0; i < statuses_.size(); ++i) add(claim_.at(invocation_.pointer<int>(at_.indices)[i]), i);
    } else if (at_.index != none) {
      add(claim_.at(result_at(at_.index, abi::undefined)), 0);
    } else {
      if (statuses_.are_ours() && statuses_.hold_errors()) complete_the_rest();
      for (const Claim::Item& item : claim_.items()) {
        if (claim_.was_freed(item) || is_reported(item, result)) add(&item, static_cast<int>(item.position));
      }
    }
    const bool together = reported_.size() > 1 && deliver_together();
    for (const Report& report : reported_) finish(report, together && report.operation->passage() != nullptr);
  }

  // Given statuses, MPICH stops at the first failed request. The program gave none, so it expects the others
  // to be complete and has no way to learn that they are not.
  void complete_the_rest() {
    if (id_of(*invocation_.call) == CallId::MPI_Request_get_status_all) return;
    for (int i = 0; i < statuses_.size(); ++i) {
      if (!statuses_.is_pending(i)) continue;
      int done = 0;
      std::byte* request = invocation_.pointer<std::byte>(at_.requests) + i * abi::constants().handle_size;
      const int error = pmpi::Test(request, &done, statuses_.at(i));
      statuses_.set_error(i, done != 0 ? error : abi::constants().error.pending);
    }
  }

  // For the calls that report all of their requests or none.
  bool is_reported(const Claim::Item& item, int result) const {
    if (statuses_.hold_errors()) return !statuses_.is_pending(static_cast<int>(item.position));
    if (statuses_.many() && result != abi::success) return false;
    return at_.flag == none || result_at(at_.flag, 0) != 0;
  }

  void add(const Claim::Item* item, int position) {
    if (item == nullptr) return;
    const bool peeks = std::string_view(invocation_.call->name).starts_with("MPI_Request_get_status");
    reported_.push_back(
        {item->operation.get(),
         position,
         {.error = statuses_.error_at(position), .status = statuses_.at(position), .is_peek = peeks}});
  }

  // All copies are in flight at once, and there is one wait. If that fails, each is tried alone, so that the
  // failure goes to the request that it belongs to.
  bool deliver_together() const {
    return !attempt([&] {
      Transfer transfer(Direction::to_program);
      for (const Report& report : reported_) {
        if (Passage* passage = report.operation->passage()) passage->deliver(transfer, report.outcome);
      }
      transfer.finish();
    });
  }

  void finish(const Report& report, bool is_delivered) {
    const std::optional<Failure> failure = attempt([&] {
      is_delivered ? report.operation->finish_delivered(report.outcome)
                   : report.operation->finish(report.outcome);
    });
    if (!failure) return;
    failure_ = failure;
    failed_ = report.operation;
    if (statuses_.many()) statuses_.set_error(report.position, failure->error_class());
  }

  const Invocation& invocation_;
  const Roles& at_;
  const Claim& claim_;
  Statuses statuses_;
  Reports reported_;
  bool settled_ = false;
  std::optional<Failure> failure_;
  const Operation* failed_ = nullptr;
};

}  // namespace

int completion(Invocation& invocation) {
  if (!requests::any()) return invocation.forward();
  const ClaimedRequests claimed(invocation);
  if (claimed->items().empty()) return invocation.forward();
  const EmptyTwins twins(invocation, claimed);
  Completion completion(invocation, *claimed);
  return completion.settle(invocation.forward());
}

}  // namespace mpimedic::guard::serve
