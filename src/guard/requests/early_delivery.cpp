#include "guard/requests/early_delivery.hpp"

#include <sched.h>

#include <chrono>

namespace mpimedic::guard {
namespace {

// Except on Open MPI, a look at a failed request calls an error handler. That must not be a user's, which the
// wait would call again, nor another one than the wait's.
bool can_look_at(const CallRequests::Item& item, const ledger::Communicator*& last_allowed) {
  if (&abi::constants() == &abi::open_mpi) return true;
  // MPICH 5 and Intel MPI end a persistent request at a look, and the wait gets no status.
  if (item.operation->persistent()) return false;
  const ledger::Request* request = ledger::find_request(item.request);
  const ledger::Communicator* communicator = request != nullptr ? request->own_communicator() : nullptr;
  if (communicator == nullptr) return false;
  if (communicator != last_allowed && (!communicator->is_alive.get() || communicator->hides_errors.get() ||
                                       wait_has_other_handler(communicator->handle.get())))
    return false;
  last_allowed = communicator;
  return true;
}

bool is_pending_receive(const Operation& operation) {
  const Call& call = operation.call();
  return call.contact == Contact::message && call.at.dest == none && operation.can_share_delivery() &&
         operation.is_written();
}

// ROMIO's requests, and others of that kind, advance only in a call on themselves.
bool advance_by_themselves(const CallRequests& requests) {
  for (std::size_t position = 0; position < requests.count(); ++position) {
    if (requests.is_null(position)) continue;
    const ledger::Request* request = ledger::find_request(requests.handle(position));
    if (request == nullptr || request->call.get()->contact == Contact::none) return false;
  }
  return true;
}

class EarlyDelivery {
 public:
  explicit EarlyDelivery(const CallRequests& requests) {
    if (requests.items().empty() || !advance_by_themselves(requests)) return;
    const ledger::Communicator* last_allowed = nullptr;
    for (const CallRequests::Item& item : requests.items()) {
      if (is_pending_receive(*item.operation) && can_look_at(item, last_allowed))
        receives_.push_back({&item});
    }
    pending_ = receives_.size();
  }

  void run() {
    using namespace std::chrono_literals;
    if (pending_ == 0 || (pending_ == 1 && !receives_.front().route().awaits_pieces())) return;
    // A request that is not looked at here may have failed, and MPI then ends the wait at once.
    constexpr auto longest_silence = 2s;
    // Small messages that come close together are cheaper in one batch.
    constexpr auto longest_delay = 50us;
    constexpr std::int64_t worth_a_batch = 64 << 10;
    Clock::time_point last_news = Clock::now();
    for (Clock::time_point first_arrival = last_news;;) {
      const std::size_t before = pending_;
      if (!look() || pending_ == 0) break;
      const Clock::time_point now = Clock::now();
      if (pending_ != before) last_news = now;
      if (arrived_ == before - pending_) first_arrival = now;
      if (now - last_news > longest_silence) break;
      if (batch_ && batch_->poll()) finish_batch();
      if (!batch_ && arrived_ > 0 && (arrived_bytes_ >= worth_a_batch || now - first_arrival > longest_delay))
        start_batch();
      if (pending_ == before) sched_yield();
    }
    while (batch_ && !batch_->poll()) sched_yield();
    finish_batch();
  }

 private:
  using Clock = std::chrono::steady_clock;

  struct Receive {
    enum State { pending, arrived, started };

    const CallRequests::Item* item = nullptr;
    State state = pending;
    abi::StatusSlot status{};

    StagedRoute& route() const { return *item->operation->route(); }
  };

  // False after an error.
  bool look() {
    for (Receive& receive : receives_) {
      if (receive.state != Receive::pending) continue;
      int done = 0;
      if (pmpi::Request_get_status(receive.item->request, &done, &receive.status) != abi::success)
        return false;
      if (done == 0) {
        receive.route().advance();
        continue;
      }
      // Open MPI tells of a truncation only by the count.
      if (pmpi::bytes_in(&receive.status) > receive.route().last_buffer().size()) return false;
      receive.state = Receive::arrived;
      --pending_;
      ++arrived_;
      arrived_bytes_ += receive.route().last_buffer().size();
    }
    return true;
  }

  void start_batch() {
    Delivery& batch = batch_.emplace();
    batch.reserve(std::exchange(arrived_, 0));
    arrived_bytes_ = 0;
    for (Receive& receive : receives_) {
      if (receive.state != Receive::arrived) continue;
      receive.state = Receive::started;
      batch.add(receive.item->operation, {.status = &receive.status, .is_peek = true});
    }
    batch.start();
  }

  void finish_batch() {
    if (batch_) attempt([&] { batch_->finish(); });
    batch_.reset();
  }

  record::SmallVector<Receive, usual_request_count> receives_;
  std::size_t pending_ = 0, arrived_ = 0;
  std::int64_t arrived_bytes_ = 0;
  std::optional<Delivery> batch_;
};

}  // namespace

void deliver_early(const Call& call, const CallRequests& requests) {
  if (!call.polls && call.at.index == none && call.at.outcount == none) {
    attempt([&] { EarlyDelivery(requests).run(); });
  } else if (outstanding.offers != 0) {
    for (const CallRequests::Item& item : requests.items()) {
      if (is_pending_receive(*item.operation)) item.operation->route()->advance();
    }
  }
}

}  // namespace mpimedic::guard
