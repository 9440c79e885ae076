// A receive's offer of a place for its message: its staging block, and where possible its own buffer.
#pragma once

#include "guard/direct/channel.hpp"
#include "guard/staging/staged_buffer.hpp"

namespace mpimedic::guard::direct {

class Invitation {
 public:
  Invitation() = default;
  Invitation(const Invitation&) = delete;
  Invitation& operator=(const Invitation&) = delete;
  ~Invitation() { reset(); }

  // Before the receive is posted. It does nothing if there is no place to offer, or nobody to see it.
  void open(Turn& turn, const StagedBuffer& buffer);

  // Once MPI has finished the receive. It may be called again, and throws if the two ranks' numbers differed.
  Arrival conclude(const Outcome& outcome);

  // For the next start of a persistent receive, or because MPI did not get this one after all.
  void reset();

 private:
  // After this no sender writes to the buffer. Gives whether one has.
  bool close();

  Slot* slot_ = nullptr;
  Arrival arrival_;
  bool is_miscounted_ = false;
};

// If a receive failed to start after its message had come direct, the next one would take the empty message
// that stands for it. Then this throws.
void check_that_no_message_is_lost();

// MPI saw a message of no bytes.
void repair_status(void* status, std::int64_t bytes);

}  // namespace mpimedic::guard::direct
