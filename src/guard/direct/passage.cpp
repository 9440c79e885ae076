#include "guard/direct/passage.hpp"

#include "guard/process/activity.hpp"
#include "guard/process/failure.hpp"
#include "guard/process/settings.hpp"

namespace mpimedic::guard {
namespace {

bool is_worth_going_direct(const StagedBuffer* buffer) {
  return buffer != nullptr && buffer->size() > 0 &&
         static_cast<std::size_t>(buffer->size()) >= settings().direct_from;
}

}  // namespace

void Passage::depart(direct::Posting& posting) {
  invite(posting);
  claim(posting);
  if (answer_.place() == nullptr) return fetch_alone();
  const std::optional<Failure> failure = attempt([&] {
    Transfer transfer(Direction::to_staging);
    fetch(transfer);
    transfer.finish();
  });
  failure ? fetch_alone() : fetched();
}

void Passage::invite(direct::Posting& posting) {
  sent_direct_ = false;
  received_direct_ = 0;
  invitation_.reset();
  staging_.mark();
  if (posting.may_invite() && is_worth_going_direct(staging_.last_buffer()))
    invitation_.open(posting.receive(), *staging_.last_buffer());
}

void Passage::claim(direct::Posting& posting) {
  if (posting.may_send_direct() && is_worth_going_direct(staging_.first_buffer()))
    answer_.claim(posting.send(), *staging_.first_buffer());
}

void Passage::fetch(Transfer& transfer) const {
  if (answer_.place() == nullptr) return staging_.fetch(transfer);
  staging_.first_buffer()->fetch(transfer, answer_.place());
}

void Passage::fetched() {
  activity::count_staged_call();
  sent_direct_ = answer_.place() != nullptr;
  if (!sent_direct_) return staging_.prepare();
  answer_.fill();
  activity::recount_as_direct();
}

void Passage::fetch_alone() {
  answer_.decline();
  Transfer transfer(Direction::to_staging);
  fetch(transfer);
  transfer.finish();
  fetched();
}

void Passage::turn_back() {
  answer_.decline();
  invitation_.reset();
}

void Passage::deliver(Transfer& transfer, const Outcome& outcome) {
  const direct::Arrival arrival = invitation_.conclude(outcome);
  if (arrival.bytes > 0) {
    direct::repair_status(outcome.status, arrival.bytes);
    if (std::exchange(received_direct_, arrival.bytes) == 0 && !sent_direct_) activity::recount_as_direct();
  }
  if (!arrival.on_gpu) staging_.deliver(transfer, outcome);
}

void Passage::deliver(const Outcome& outcome) {
  Transfer transfer(Direction::to_program);
  deliver(transfer, outcome);
  transfer.finish();
}

}  // namespace mpimedic::guard
