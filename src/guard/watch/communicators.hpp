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

namespace detail {
inline constinit std::array<Communicator, 256> communicator_table{};
}

// Once MPI has started.
void note_world();
// Before and after a collective call that makes one.
void clear_new_communicator(void* handle_address);
void note_communicator(const ThreadCall& thread, const Call& call, const void* made);

std::span<const Communicator> communicators();

inline Communicator* find_communicator(Key comm) {
  if (comm == 0) return nullptr;
  return search(detail::communicator_table, comm,
                [&](const Communicator& entry) { return entry.comm.get() == comm; });
}

}  // namespace mpimedic::guard::watch
