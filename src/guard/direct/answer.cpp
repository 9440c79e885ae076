#include "guard/direct/answer.hpp"

#include <sched.h>

#include "guard/process/activity.hpp"
#include "guard/process/settings.hpp"

namespace mpimedic::guard::direct {
namespace {

Slot* claim_patiently(Board& board, Channel& channel, std::uint64_t number, std::int64_t bytes) {
  using Clock = std::chrono::steady_clock;
  // Where ranks share a core, the time is up before the receiver has run at all.
  constexpr int fewest_yields = 4;
  Slot* slot = board.claim(channel.lane(), number);
  if (slot == nullptr) {
    const std::chrono::nanoseconds wait = channel.patience.for_message(bytes);
    if (wait.count() == 0) return nullptr;
    const Clock::time_point deadline = Clock::now() + wait;
    for (int yields = 0; slot == nullptr && (yields < fewest_yields || Clock::now() < deadline); ++yields) {
      sched_yield();
      slot = board.claim(channel.lane(), number);
    }
  }
  slot != nullptr ? channel.patience.found() : channel.patience.waited_in_vain();
  return slot;
}

}  // namespace

void Answer::claim(Turn& turn, const StagedBuffer& buffer) {
  const Peer* peer = find_peer(turn.channel()->world_peer);
  if (peer == nullptr || !turn.hold()) return;
  turn_ = &turn;
  slot_ = claim_patiently(*peer->board, *turn.channel(), turn.number(), buffer.size());
  if (slot_ != nullptr) turn.note_claim();
  // Truncation is left to MPI.
  if (slot_ != nullptr && buffer.size() <= slot_->offer().capacity) choose_place(*peer, buffer);
  if (!place_) decline();
}

void Answer::choose_place(const Peer& peer, const StagedBuffer& buffer) {
  const Offer& offer = slot_->offer();
  const device::Allocation& near = buffer.memory();
  close_stale_mappings(peer, near);
  // The CPU copies whatever part of a datatype lies on the host, and cannot reach a GPU.
  const bool ipc_pays = offer.on_gpu.serial != 0 && buffer.lies_in_one_allocation() &&
                        (static_cast<std::size_t>(buffer.size()) >= settings().shared_gpu_ipc_from ||
                         offer.on_gpu.allocation.gpu != device::gpu_of(near));
  if (ipc_pays) place_ = place_on_gpu(peer, offer, near);
  arrival_ = {buffer.size(), place_ != nullptr};
  if (!place_) place_ = place_on_host(peer, offer, near);
}

void Answer::fill() {
  // Its copy was counted like any other.
  if (arrival_.on_gpu) activity::count_staged_bytes(-arrival_.bytes);
  std::exchange(slot_, nullptr)->fill(arrival_);
  turn_ = nullptr;
  place_ = nullptr;
}

void Answer::decline() {
  if (slot_ != nullptr) std::exchange(slot_, nullptr)->decline();
  if (turn_ != nullptr) std::exchange(turn_, nullptr)->let_go();
  place_ = nullptr;
}

}  // namespace mpimedic::guard::direct
