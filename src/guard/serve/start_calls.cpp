// MPI_Start and MPI_Startall. The data of all their requests is fetched in one transfer.
#include "guard/direct/node.hpp"
#include "guard/serve/claimed_requests.hpp"
#include "guard/serve/handlers.hpp"

namespace mpimedic::guard::serve {
namespace {

class Start {
 public:
  explicit Start(Invocation& invocation) : invocation_(invocation), claimed_(invocation) {
    if (!direct::is_on()) return;
    postings_.reserve(claimed_.count());
    for (std::size_t i = 0; i < claimed_.count(); ++i)
      postings_.push_back(direct::Posting::of_start(claimed_.handle(i)));
  }

  Start(const Start&) = delete;
  Start& operator=(const Start&) = delete;

  int run() {
    if (const std::optional<Failure> failure = attempt([&] { depart(); })) {
      take_back();
      return current_->fail(*failure);
    }
    const int result = forward();
    // If MPI_Startall fails, some of its requests may be running.
    if (result != abi::success && invocation_.call->at.requests == none) take_back();
    for (std::size_t i = 0; result == abi::success && i < postings_.size(); ++i)
      postings_[i].succeeded(claimed_.handle(i));
    return result;
  }

 private:
  template <class Step>
  void for_each_passage(const Step& step) {
    for (const requests::Claim::Item* item : started_) {
      current_ = item->operation.get();
      if (Passage* passage = current_->passage())
        step(*passage, postings_.empty() ? unnumbered_ : postings_[item->position]);
    }
  }

  void depart() {
    for (const requests::Claim::Item& item : claimed_->items()) {
      current_ = item.operation.get();
      started_.reserve(claimed_->items().size());
      if (current_->persistent() && current_->start()) started_.push_back(&item);
    }
    // The peers may be waiting for these invitations, so they go out before any send waits for its own.
    for_each_passage([](Passage& passage, direct::Posting& posting) { passage.invite(posting); });
    for_each_passage([](Passage& passage, direct::Posting& posting) { passage.claim(posting); });
    const std::optional<Failure> failure = attempt([&] {
      Transfer transfer(Direction::to_staging);
      for_each_passage([&](Passage& passage, direct::Posting& /*posting*/) { passage.fetch(transfer); });
      transfer.finish();
    });
    // One by one, a failure that lasts comes from the request that it belongs to.
    for_each_passage([&](Passage& passage, direct::Posting& /*posting*/) {
      failure ? passage.fetch_alone() : passage.fetched();
    });
  }

  int forward() {
    const EmptyTwins twins(invocation_, claimed_);
    return invocation_.forward();
  }

  void take_back() const {
    for (const requests::Claim::Item* item : started_) item->operation->cancel_start();
  }

  Invocation& invocation_;
  const ClaimedRequests claimed_;
  record::SmallVector<direct::Posting, 2> postings_;  // by position; empty without --direct
  direct::Posting unnumbered_;
  record::SmallVector<const requests::Claim::Item*, requests::Claim::usual_size> started_;
  Operation* current_ = nullptr;
};

}  // namespace

int start(Invocation& invocation) { return Start(invocation).run(); }

}  // namespace mpimedic::guard::serve
