// A send's claim on the invitation for its message.
#pragma once

#include "guard/direct/channel.hpp"
#include "guard/direct/mappings.hpp"
#include "guard/staging/staged_buffer.hpp"

namespace mpimedic::guard::direct {

class Answer {
 public:
  Answer() = default;
  Answer(const Answer&) = delete;
  Answer& operator=(const Answer&) = delete;
  ~Answer() { decline(); }

  // Looks for the invitation, briefly waits for it, and chooses a place. The turn then holds its channel.
  void claim(Turn& turn, const StagedBuffer& buffer);
  // Null without a claim.
  std::byte* place() const { return place_.get(); }

  // One of these ends a claim: the message is at its place, or it is going the ordinary way.
  void fill();
  void decline();

 private:
  void choose_place(const Peer& peer, const StagedBuffer& buffer);

  Turn* turn_ = nullptr;
  Slot* slot_ = nullptr;
  Place place_;
  Arrival arrival_;
};

}  // namespace mpimedic::guard::direct
