#include "guard/watch/communicators.hpp"

#include <algorithm>

#include "record/format.hpp"

namespace mpimedic::guard::watch {
namespace {

using detail::communicator_table;

void add_communicator(Handle handle, std::uint32_t id, const Call* maker) {
  const auto key = static_cast<Key>(handle);
  Communicator* entry = search(communicator_table, key, is_unused);
  if (entry == nullptr) return;
  int rank = 0;
  int size = 0;
  pmpi::Comm_rank(handle, &rank);
  pmpi::Comm_size(handle, &size);
  entry->id.set(id);
  entry->rank.set(rank);
  entry->size.set(size);
  entry->maker.set(maker);
  entry->collectives.set(0);
  entry->comm.set(key);
}

}  // namespace

void note_world() { add_communicator(abi::predefined().comm_world, record::world_id, nullptr); }

// After a user's error handler, MPICH 5 reports success for a call that made no communicator.
void clear_new_communicator(void* handle_address) {
  if (handle_address != nullptr && abi::is_known())
    abi::store_handle(handle_address, 0, abi::predefined().comm_null);
}

// Its members agree on its parent, on the call's place among the parent's collectives, and on its first rank.
void note_communicator(const ThreadCall& thread, const Call& call, const void* made) {
  const Communicator* parent = find_communicator(comm_of(thread, call));
  if (parent == nullptr || made == nullptr || thread.number.get() == 0) return;
  const Handle handle = abi::load_handle(made);
  if (handle == abi::predefined().comm_null) return;
  int is_inter = 0;
  pmpi::Comm_test_inter(handle, &is_inter);
  if (is_inter != 0) return;

  std::uint64_t id = parent->id.get();
  for (const std::uint64_t part :
       {thread.number.get(), static_cast<std::uint64_t>(pmpi::world_rank(handle, 0))})
    id = std::rotl((id + 1) * 0x9e3779b97f4a7c15, 29) + part;
  id = id * 0x9e3779b97f4a7c15 >> 32;
  add_communicator(handle, std::max(static_cast<std::uint32_t>(id), record::world_id + 1), &call);
}

std::span<const Communicator> communicators() { return communicator_table; }

}  // namespace mpimedic::guard::watch
