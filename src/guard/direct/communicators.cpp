#include "guard/direct/communicators.hpp"

#include <sched.h>

#include <algorithm>
#include <unordered_map>
#include <vector>

#include "guard/direct/node.hpp"
#include "guard/direct/repeats.hpp"
#include "guard/process/digest.hpp"
#include "guard/process/immortal.hpp"

namespace mpimedic::guard::direct {

struct Communicator {
  using Channels = std::unordered_map<std::uint64_t, Channel>;

  // Negative for any.
  struct Pattern {
    int source, tag;

    bool covers(int its_source, int its_tag) const {
      return (source < 0 || source == its_source) && (tag < 0 || tag == its_tag);
    }
  };

  bool has_ended(int source, int tag) const {
    return std::ranges::any_of(ended, [&](const Pattern& pattern) { return pattern.covers(source, tag); });
  }

  std::uint64_t id = 0;
  int rank = 0, size = 0;
  Channels outgoing, incoming;
  std::vector<Pattern> ended;
  std::uint64_t derivations = 0;
  bool deriving = false;  // stays set once `derivations` is in doubt
  std::atomic<bool> gone{false};
};

namespace {

using SharedCommunicator = std::shared_ptr<Communicator>;

// Of one communicator. A program that takes a new tag for each message must not fill the memory.
constexpr std::size_t max_channels = 1 << 14;
constexpr std::size_t max_patterns = 64;

struct KnownCommunicators {
  std::unordered_map<Handle, SharedCommunicator> by_handle;
  std::size_t size_after_sweeping = 0;
  int attribute = 0;
  Handle first_error_handler = 0;
};

Handle error_handler_of(Handle comm) {
  abi::HandleSlot handler;
  pmpi::Comm_get_errhandler(comm, handler.address());
  const Handle handle = handler.get();
  pmpi::Errhandler_free(handler.address());
  return handle;
}

// After a user's error handler MPICH 5 returns success, so a send that failed would be counted.
bool reports_its_errors(Handle comm) {
  if (&abi::constants() == &abi::open_mpi) return true;
  const Handle handler = error_handler_of(comm);
  return handler == immortal<KnownCommunicators>().first_error_handler ||
         handler == abi::predefined().errors_return;
}

SharedCommunicator find_known(Handle comm) {
  const auto& known = immortal<KnownCommunicators>().by_handle;
  const std::lock_guard lock(numbering);
  const auto found = known.find(comm);
  return found != known.end() && !found->second->gone ? found->second : nullptr;
}

SharedCommunicator describe(Handle comm, std::uint64_t id) {
  auto described = std::make_shared<Communicator>();
  described->id = id;
  pmpi::Comm_rank(comm, &described->rank);
  pmpi::Comm_size(comm, &described->size);
  return described;
}

void add_known(Handle comm, SharedCommunicator described) {
  auto& known = immortal<KnownCommunicators>();
  const std::lock_guard lock(numbering);
  if (known.by_handle.size() > 2 * known.size_after_sweeping) {
    std::erase_if(known.by_handle, [](const auto& entry) { return entry.second->gone.load(); });
    known.size_after_sweeping = known.by_handle.size();
  }
  known.by_handle[comm] = std::move(described);
}

// MPI tells of a communicator's end however it is freed, before its handle can come back as another. It may
// hold a lock of its own then, so we take none.
int note_its_end(Word /*comm*/, Word /*key*/, SharedCommunicator* attribute, Word /*state*/) {
  (*attribute)->gone = true;
  if (repeats != nullptr) repeats->forget_all();
  delete attribute;
  return abi::success;
}

void end_incoming(Communicator& communicator, Communicator::Pattern pattern) {
  std::unique_lock lock(numbering);
  while (!communicator.has_ended(pattern.source, pattern.tag)) {
    if (communicator.ended.size() >= max_patterns) pattern = {-1, -1};
    bool clear = true;
    for (auto& [key, channel] : communicator.incoming) {
      if (!pattern.covers(channel.peer(), channel.lane().tag)) continue;
      channel.end();
      clear = channel.clear_the_way() && clear;
    }
    if (clear) return communicator.ended.push_back(pattern);
    lock.unlock();
    sched_yield();
    lock.lock();
  }
}

SharedChannel channel_with(Handle comm, int peer, int tag, bool outgoing) {
  const SharedCommunicator communicator = peer != abi::constants().proc_null ? find_known(comm) : nullptr;
  if (!communicator || peer >= communicator->size || peer == communicator->rank) return nullptr;
  if (peer < 0 || tag < 0) {
    if (!outgoing) end_incoming(*communicator, {peer, tag});
    return nullptr;
  }
  const bool is_trusted = reports_its_errors(comm);
  const std::lock_guard lock(numbering);
  Communicator::Channels& channels = outgoing ? communicator->outgoing : communicator->incoming;
  const std::uint64_t key = static_cast<std::uint64_t>(peer) << 32 | static_cast<std::uint64_t>(tag);
  auto found = channels.find(key);
  if (found == channels.end()) {
    if (channels.size() == max_channels) return nullptr;
    const Lane lane{communicator->id, outgoing ? communicator->rank : peer, tag};
    found = channels.try_emplace(key, lane, outgoing, peer, !outgoing && communicator->has_ended(peer, tag))
                .first;
  }
  if (!is_trusted) found->second.end();
  return {communicator, &found->second};
}

}  // namespace

void know_world() {
  auto& known = immortal<KnownCommunicators>();
  const Handle world = abi::predefined().comm_world;
  int level = 0;
  if (pmpi::Query_thread(&level) == abi::success && level != abi::constants().thread_multiple)
    repeats = new Repeats;
  known.first_error_handler = error_handler_of(world);
  constexpr auto do_not_copy = +[](Word, Word, Word, Word, Word, int* copied) { return *copied = 0; };
  if (pmpi::Comm_create_keyval(do_not_copy, &note_its_end, &known.attribute, 0) == abi::success)
    add_known(world, describe(world, 1));
  heed_hints(world);
}

SharedChannel channel_to(Handle comm, int dest, int tag) { return channel_with(comm, dest, tag, true); }

SharedChannel channel_from(Handle comm, int source, int tag) {
  return channel_with(comm, source, tag, false);
}

void end_channels_from(Handle comm, int source, int tag) {
  if (source == abi::constants().proc_null) return;
  if (const SharedCommunicator communicator = find_known(comm)) end_incoming(*communicator, {source, tag});
}

void heed_hints(Handle comm) {
  const SharedCommunicator communicator = find_known(comm);
  abi::HandleSlot info;
  if (!communicator || pmpi::Comm_get_info(comm, info.address()) != abi::success) return;
  const bool unordered = pmpi::hint(info.get(), "mpi_assert_allow_overtaking").value_or(false);
  pmpi::Info_free(info.address());
  if (!unordered) return;
  end_incoming(*communicator, {-1, -1});
  const std::lock_guard lock(numbering);
  for (const auto& [key, channel] : communicator->incoming) own_board().withdraw(channel.lane(), 0);
}

// Collective calls on one communicator never overlap, so one inside another is MPI's way to make the outer.
Derivation::Derivation(Handle parent) : parent_(find_known(parent)) {
  if (!parent_) return;
  is_trusted_ = reports_its_errors(parent);
  if (std::exchange(parent_->deriving, true)) {
    parent_ = nullptr;
  } else {
    ++parent_->derivations;
  }
}

Derivation::~Derivation() {
  if (parent_ && is_trusted_ && is_made_) parent_->deriving = false;
}

// Its members agree on its parent, on how many were made of that before, and on its first rank.
void Derivation::made(Handle comm) {
  is_made_ = true;
  if (!parent_ || !is_trusted_ || comm == abi::predefined().comm_null) return;
  int is_inter = 0;
  pmpi::Comm_test_inter(comm, &is_inter);
  if (is_inter != 0) return;
  const SharedCommunicator described = describe(
      comm, Digest().add(parent_->id).add(parent_->derivations).add(pmpi::world_rank(comm, 0)).value());
  auto attribute = std::make_unique<SharedCommunicator>(described);
  if (pmpi::Comm_set_attr(comm, immortal<KnownCommunicators>().attribute, attribute.get()) != abi::success)
    return;
  // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): `note_its_end` frees it
  add_known(comm, *attribute.release());
  heed_hints(comm);
}

}  // namespace mpimedic::guard::direct
