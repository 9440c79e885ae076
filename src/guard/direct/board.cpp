#include "guard/direct/board.hpp"

namespace mpimedic::guard::direct {

void Slot::move_to(State state) { word_ = word_ / states * states + state; }

Slot::State Slot::withdraw() {
  std::uint64_t word = word_;
  if (word % states == open && word_.compare_exchange_strong(word, word - open + withdrawn)) return withdrawn;
  return static_cast<State>(word % states);
}

void Slot::release() { word_ = (word_ / states + 1) * states + free; }

void Slot::fill(const Arrival& arrival) {
  arrival_ = arrival;
  move_to(filled);
}

void Slot::decline() { move_to(declined); }

bool Slot::is_for(const Lane& lane) const {
  return communicator_ == lane.communicator && source_ == lane.source && tag_ == lane.tag;
}

Slot& Board::near_home(const Lane& lane, std::uint64_t number, std::size_t probe) {
  constexpr std::uint64_t odd = 0x9e3779b97f4a7c15;
  const std::uint64_t hash = (((lane.communicator + lane.source) * odd + lane.tag) * odd + number) * odd;
  return slots_[((hash >> 32) + probe) % slots_.size()];
}

Slot* Board::post(const Lane& lane, std::uint64_t number, const Offer& offer) {
  for (std::size_t probe = 0; probe < probes; ++probe) {
    Slot& slot = near_home(lane, number, probe);
    if (slot.word_ % Slot::states != Slot::free) continue;
    slot.communicator_ = lane.communicator;
    slot.source_ = lane.source;
    slot.tag_ = lane.tag;
    slot.number_ = number;
    slot.offer_ = offer;
    slot.move_to(Slot::open);
    return &slot;
  }
  return nullptr;
}

bool Board::withdraw(const Lane& lane, std::uint64_t first) {
  bool all = true;
  for (Slot& slot : slots_) {
    if (!slot.is_for(lane) || slot.number_ < first) continue;
    const Slot::State state = slot.withdraw();
    all = all && state != Slot::claimed && state != Slot::filled;
  }
  return all;
}

Slot* Board::claim(const Lane& lane, std::uint64_t number) {
  for (std::size_t probe = 0; probe < probes; ++probe) {
    Slot& slot = near_home(lane, number, probe);
    std::uint64_t word = slot.word_;
    if (word % Slot::states == Slot::open && slot.is_for(lane) && slot.number_ == number &&
        slot.word_.compare_exchange_strong(word, word - Slot::open + Slot::claimed)) {
      return &slot;
    }
  }
  return nullptr;
}

}  // namespace mpimedic::guard::direct
