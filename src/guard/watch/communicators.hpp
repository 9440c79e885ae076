// This rank's communicators, each with an id on which its members agree without a message.
#pragma once

#include <span>

#include "guard/watch/handle_table.hpp"

namespace mpimedic::guard::watch {

struct Communicator {
  Shared<Key> comm;
  Shared<std::uint32_t> id;  // the same in all its members
  Shared<int> rank, size;
  Shared<const Call*> maker;
  Shared<std::uint64_t> collectives;
};

// Once MPI has started.
void note_world();
// After a collective call that made one.
void note_communicator(const ThreadCall& thread, const Call& call);

std::span<const Communicator> communicators();
Communicator* find_communicator(Key comm);

}  // namespace mpimedic::guard::watch
