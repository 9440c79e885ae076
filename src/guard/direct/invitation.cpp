#include "guard/direct/invitation.hpp"

#include <sched.h>

#include <chrono>

#include "guard/direct/exports.hpp"
#include "guard/direct/node.hpp"
#include "guard/direct/repeats.hpp"
#include "guard/process/failure.hpp"

namespace mpimedic::guard::direct {
namespace {

constinit std::atomic<bool> has_lost_message{false};

void note_lost_message() {
  has_lost_message = true;
  if (repeats != nullptr) repeats->forget_all();
}

void offer_own_buffer(const StagedBuffer& buffer, Offer& offer) {
  const std::optional<std::uintptr_t> address = buffer.contiguous_address();
  if (!address || !buffer.lies_in_one_allocation()) return;
  const std::optional<Export> exported = export_of(buffer.memory());
  // A cudaMemset that has returned may not have run yet, and the sender cannot wait for it.
  if (exported && device::default_stream_is_idle(buffer.memory()))
    offer.on_gpu = {exported->serial, *address - buffer.memory().begin, exported->allocation};
}

}  // namespace

void Invitation::reset() {
  if (close()) note_lost_message();
  arrival_ = {};
  is_miscounted_ = false;
}

void Invitation::open(Turn& turn, const StagedBuffer& buffer) {
  if (!introduce_to(turn.channel()->world_peer)) return;
  drop_freed_exports();
  Offer offer;
  offer.capacity = buffer.size();
  offer.on_host = {buffer.block().shared_offset(), buffer.block().capacity()};
  offer_own_buffer(buffer, offer);
  if (offer.on_host.offset != 0 || offer.on_gpu.serial != 0) slot_ = turn.invite(offer);
}

Arrival Invitation::conclude(const Outcome& outcome) {
  if (slot_ != nullptr && outcome.error == abi::success) {
    const Slot::State state = slot_->withdraw();
    if (state == Slot::filled || state == Slot::claimed) {
      std::int64_t on_the_wire = 0;
      pmpi::Get_elements_x(outcome.status, abi::predefined().byte_type, &on_the_wire);
      is_miscounted_ = state == Slot::claimed || on_the_wire != 0;
      if (!is_miscounted_) arrival_ = slot_->arrival();
    }
  }
  if (close() && outcome.error != abi::success) note_lost_message();
  if (is_miscounted_) {
    throw Failure(
        Reason::unsupported,
        "--direct put another message into this buffer, since some MPI call on this communicator has "
        "bypassed the guard; run without --direct");
  }
  return arrival_;
}

bool Invitation::close() {
  if (slot_ == nullptr) return false;
  using Clock = std::chrono::steady_clock;
  std::optional<Clock::time_point> deadline;
  Slot* slot = std::exchange(slot_, nullptr);
  Slot::State state = slot->withdraw();
  for (; state == Slot::claimed; state = slot->withdraw()) {
    // No copy takes so long. The sender has died, and its slot is never used again.
    if (!deadline) deadline = Clock::now() + std::chrono::minutes(1);
    if (Clock::now() > *deadline) return true;
    sched_yield();
  }
  slot->release();
  return state == Slot::filled;
}

void check_that_no_message_is_lost() {
  if (!has_lost_message.load(std::memory_order_relaxed)) return;
  throw Failure(
      Reason::unsupported,
      "a message came by --direct to a receive that then failed to start, and is lost; this rank can "
      "receive no more");
}

void repair_status(void* status, std::int64_t bytes) {
  pmpi::Status_set_elements_x(status, abi::predefined().byte_type, bytes);
}

}  // namespace mpimedic::guard::direct
