// Counts of the messages and collectives that this rank has started.
//
// MPI matches in order, so the nth receive on a channel cannot finish before its peer has started n sends,
// and the nth collective on a communicator waits for members that have entered fewer. These counts let a
// reader prove a deadlock, and tell it from a slow or broken network, with no message between the guards.
// What does not fit in the tables is not counted, and then nothing is proven.
#pragma once

#include <cstdint>
#include <span>

#include "guard/watch/communicators.hpp"
#include "guard/watch/noted_requests.hpp"

namespace mpimedic::guard::watch {

struct Channel {
  Shared<Key> comm;  // 0 while unused
  Shared<int> peer, tag;
  Shared<std::uint64_t> sent, posted;

  bool is_for(Key its_comm, int its_peer, int its_tag) const {
    // One branch, not three.
    return ((comm.get() ^ its_comm) | static_cast<Key>((peer.get() ^ its_peer) | (tag.get() ^ its_tag))) == 0;
  }
};

namespace detail {
inline constinit std::array<Channel, 1024> channel_table{};

// All three tend to be consecutive numbers. The factors were chosen to keep such patterns apart.
inline Key channel_key(Key comm, int peer, int tag) {
  return comm * 0xa55483e3U + static_cast<Key>(peer) * 0x95679759U + static_cast<Key>(tag);
}

[[gnu::cold]] std::uint64_t count_away_from_home(Key comm, int peer, int tag,
                                                 Shared<std::uint64_t> Channel::*counter);
}  // namespace detail

// Null also for one that found its place taken.
[[gnu::always_inline]] inline Channel* channel_at_home(Key comm, int peer, int tag) {
  Channel& channel =
      detail::channel_table[home_in(detail::channel_table, detail::channel_key(comm, peer, tag))];
  if (!channel.is_for(comm, peer, tag)) [[unlikely]]
    return nullptr;
  return &channel;
}

// These are for a thread's outermost call. The first three give its number, or 0 if it is not counted.

[[gnu::always_inline]] inline std::uint64_t count_message(Key comm, int peer, int tag,
                                                          Shared<std::uint64_t> Channel::*counter) {
  Channel* channel = channel_at_home(comm, peer, tag);
  return channel != nullptr ? (channel->*counter).add_one()
                            : detail::count_away_from_home(comm, peer, tag, counter);
}

[[gnu::always_inline]] inline std::uint64_t count_collective(Key comm) {
  Communicator* communicator = find_communicator(comm);
  return communicator != nullptr ? communicator->collectives.add_one() : 0;
}

std::uint64_t count_receive(const ThreadCall& thread, const Call& call);
// One that waits.
void count_probe(ThreadCall& thread, const Call& call);
void count_starts(const void* handles, int count);
std::uint64_t number_of_send_in_progress(const ThreadCall& thread, const Call& call);

// For a thread that has no idle slot. False for a call inside another one, which is not to be recorded.
bool prepare_slot(const Call& call, Key comm, std::uintptr_t frame);

// Also for a call inside another one: libraries free their communicators in attribute callbacks.
void forget_communicator(const void* handle_address);

// Once MPI has started.
void start_counting();
// For a call that failed, and so may not have done what was counted.
void stop_counting();

// Whether every message that this rank has started is in `channels`.
bool counts_are_complete();
// Whether another thread, or a callback, could make an MPI call while this one waits.
bool others_may_call(const Call& waiting);

std::span<const Channel> channels();

}  // namespace mpimedic::guard::watch
