// The communicators whose members agree on an id without a message, and their channels. They are
// MPI_COMM_WORLD, and what blocking collective calls make of one that is known.
#pragma once

#include "guard/direct/channel.hpp"
#include "guard/table/invocation.hpp"

namespace mpimedic::guard::direct {

struct Communicator;

// After MPI_Init.
void know_world();

// Null for messages that are not numbered. A wildcard ends all the channels that it covers.
SharedChannel channel_to(Handle comm, int dest, int tag);
SharedChannel channel_from(Handle comm, int source, int tag);

// For a receive that takes a message at a time of its own, as a matched probe does.
void end_channels_from(Handle comm, int source, int tag);

// After its hints have been set. One of them lets MPI match messages out of order.
void heed_hints(Handle comm);

// Lasts as long as a call that makes a communicator.
class Derivation {
 public:
  explicit Derivation(Handle parent);
  Derivation(const Derivation&) = delete;
  Derivation& operator=(const Derivation&) = delete;
  ~Derivation();

  // Unless this is called, the call has failed, perhaps on this rank alone. Then its count of them is in
  // doubt.
  void made(Handle comm);

 private:
  std::shared_ptr<Communicator> parent_;
  bool is_trusted_ = false;
  bool is_made_ = false;
};

}  // namespace mpimedic::guard::direct
