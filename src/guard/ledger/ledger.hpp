// This rank's communicators, the messages on them, and its requests.
//
// MPI matches in order: with the same communicator and tag, a rank's nth send to a peer meets the peer's nth
// receive from it, and the nth collective waits for members that have entered fewer. So counts alone, with no
// message between the guards, prove a deadlock, and tell a sender which receive its message is for.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "guard/ledger/hash_table.hpp"
#include "guard/table/invocation.hpp"
#include "record/format.hpp"

namespace mpimedic::guard {
class Operation;
}

namespace mpimedic::guard::ledger {

struct Origin;

// The sends, or the receives, of one channel.
class Sequence {
 public:
  std::uint64_t count() const { return word_.load(std::memory_order_relaxed) / one_message; }
  bool is_unused() const { return word_ == 0; }

  // Around a call that posts so many messages, 0 or 1. `enter` gives the message's number, and whether no
  // other call is posting here. It waits while another thread holds the sequence.
  std::pair<std::uint64_t, bool> enter(std::uint64_t messages = 1) {
    const std::uint64_t before = add_to(word_, messages * one_message + one_call);
    if ((before & held) != 0) wait_for_release();
    return {before / one_message + messages, before % one_message == 0};
  }
  void leave(std::uint64_t further_messages = 0) { add_to(word_, further_messages * one_message - one_call); }

  // For whatever breaks the order, or hides whether it holds. No later number is certain.
  void doubt();

  // For a call that has entered alone: whether it still is, with the last number and no doubt.
  bool is_only_at(std::uint64_t number) const { return word_ == number * one_message + one_call; }
  // If so, keeps it so until `release`.
  bool hold(std::uint64_t number);
  void release();

  void reset() { word_ = 0; }

 private:
  static constexpr std::uint64_t in_doubt = 1, held = 2, one_call = 4, one_message = 1 << 24;

  void wait_for_release() const;

  std::atomic<std::uint64_t> word_{0};
};

struct Communicator;

// Where a sender can put a direct message.
enum class Reach : std::uint8_t { unknown, host_only, same_gpu, other_gpu };

// The messages between this rank and one peer, with one tag. Either may be `record::any`.
struct Channel {
  static constexpr std::uint64_t key_of(int peer, int tag) {
    return static_cast<std::uint64_t>(peer) << 32 | static_cast<std::uint32_t>(tag);
  }

  int peer() const { return static_cast<int>(key.get() >> 32); }
  int tag() const { return static_cast<int>(key.get()); }

  Relaxed<std::uint64_t> key;
  Relaxed<Communicator*> communicator;
  // Until its communicator is freed. Then only requests lead to it, until its memory serves another.
  Relaxed<bool> is_current;
  Sequence sent, posted;
  // For a receiver whose message was truncated. By a send's number, modulo their size.
  struct SendSize {
    Relaxed<Word> count, type;
  };
  std::array<SendSize, 4> last_sent;

  void note_size(std::uint64_t number, Word count, Word type) {
    last_sent[number % last_sent.size()].count.set(count);
    last_sent[number % last_sent.size()].type.set(type);
  }

  // What the direct route remembers.
  Relaxed<int> world_peer;  // negative until it is needed
  Relaxed<std::uint64_t> last_sent_direct;
  Relaxed<int> vain_waits, sends_without_waiting;
  Relaxed<Reach> last_reach_of_peer;
};

// A communicator, a file or a window: processes that make their collective calls on it in one order.
struct Group {
  Relaxed<bool> is_alive;
  // Its members agree on it without a message.
  Relaxed<std::uint64_t> id;
  Relaxed<int> rank, size;
  Relaxed<const Call*> maker;
  Relaxed<std::uint64_t> collectives;
};

struct Communicator : Group {
  // A program that takes a new tag for each message must not fill the memory.
  static constexpr std::size_t max_channels = 1 << 14;

  Relaxed<Handle> handle;
  // Cleared for whatever could make its members number messages differently, or disagree on its id.
  Relaxed<bool> is_agreed;
  // After a user's error handler MPICH 5 returns success, so a send that failed would be counted.
  Relaxed<bool> hides_errors;
  Relaxed<bool> has_unread_hints;
  // Of its collectives, the ones that `is_counted_for_team` takes; and whether its members agree on that
  // count.
  Relaxed<std::uint64_t> team_calls;
  Relaxed<bool> counts_team_calls;
  // Of their patterns. It differs from the others' once this rank has made a call that they have not.
  Relaxed<std::uint64_t> team_history;
  // Of calls that make a communicator of this one. The flag stays set once the count is in doubt.
  Relaxed<std::uint64_t> derivations;
  Relaxed<bool> is_deriving;
  Relaxed<std::uint64_t> files_and_windows;  // calls that make one
  HashTable<Channel> channels;

  // Null if there is no room for it.
  Channel* channel(int peer, int tag) {
    Channel* known = channels.find(Channel::key_of(peer, tag));
    return known != nullptr ? known : add_channel(peer, tag);
  }
  // Whether a wildcard receive could have taken one of that channel's messages.
  bool has_wildcard_for(const Channel& channel) const;

 private:
  Channel* add_channel(int peer, int tag);
};

// Programs make an empty call on some ranks only, which most MPIs let them.
inline bool is_counted_for_team(const Call& call, const Invocation& invocation) {
  if (call.pattern == Pattern::none) return false;
  const Buffer& received = call.buffers().back();
  return received.count_per_block || invocation.number(received.count, received.wide_count) != 0;
}

// One message's place in its channel. `channel` is null for one that is not counted.
struct MessageNumber {
  Channel* channel = nullptr;
  std::uint64_t number = 0;  // 0 for a persistent request that has not started
  bool is_outgoing = false;
  bool entered_alone = false;

  Communicator& communicator() const { return *channel->communicator.get(); }
  Sequence& sequence() const { return is_outgoing ? channel->sent : channel->posted; }
  // Inside the call that posts it: whether it is sure to be that one in MPI's order too. For a receive, ask
  // once MPI has it.
  bool is_certain() const;
};

// It lives from the call that makes it until MPI sets its handle to null.
struct Request {
  // Requests that complete at once can share a handle, and another thread can get a handle again before its
  // end has been noted. The rest is the newest one's.
  std::atomic<int> lives{0};
  Relaxed<const Call*> call;
  Relaxed<int> peer, tag;  // or a collective's root
  Relaxed<Word> buffer, count, type;
  Relaxed<std::uint64_t> number;
  Relaxed<Communicator*> communicator;
  Relaxed<std::uint64_t> communicator_id;
  Relaxed<Channel*> channel;
  Relaxed<bool> entered_alone;
  Relaxed<const Origin*> origin;

  // What the guard has to do when it ends. See `link`.
  Relaxed<bool> has_operation;
  std::shared_ptr<Operation> operation;
  std::uint64_t linked_at = 0;

  // Null also once its handle has become another communicator's.
  Communicator* own_communicator() const;
  MessageNumber message() const;
};

namespace detail {

struct Ledger {
  Relaxed<bool> is_open;
  HashTable<Communicator> communicators;
  HashTable<Group> files, windows;
  HashTable<Request> requests;
  // Saves a message the two look-ups, which wait for each other.
  std::array<Relaxed<Channel*>, 1024> recent_channels;
  Relaxed<bool> has_missed_messages, is_serialised, is_past_callbacks;
  Handle first_error_handler = 0;
};

inline constinit Ledger ledger;

Channel* look_up_channel(Handle comm, int peer, int tag);

}  // namespace detail

// Nothing is noted before the ABI is known.
inline void open() {
  if (!detail::ledger.is_open.get() && abi::is_known()) detail::ledger.is_open.set_last(true);
}
inline bool is_open() { return detail::ledger.is_open.get_first(); }

// ---- Communicators: MPI_COMM_WORLD, and the intracommunicators that blocking calls make of a known one.

// Once MPI has started.
void note_world();

inline Communicator* find_communicator(Handle handle) {
  Communicator* communicator = detail::ledger.communicators.find(handle);
  return communicator != nullptr && communicator->is_alive.get_first() ? communicator : nullptr;
}

// Null also if there is no room for it.
inline Channel* find_channel(Handle comm, int peer, int tag) {
  const std::uint64_t key = Channel::key_of(peer, tag);
  auto& all = detail::ledger.recent_channels;
  Relaxed<Channel*>& recent = all[home_of(key + (static_cast<std::uint64_t>(comm) << 12), all.size())];
  Channel* channel = recent.get_first();
  if (channel != nullptr && channel->is_current.get_first() && channel->key.get() == key &&
      channel->communicator.get()->handle.get() == comm) [[likely]]
    return channel;
  channel = detail::look_up_channel(comm, peer, tag);
  if (channel != nullptr) recent.set_last(channel);
  return channel;
}

void note_freed(Handle comm);

// `made` is what the parent's latest derivation gave.
void note_communicator(const Communicator& parent, bool is_agreed, const Call& maker, Handle made);
void note_error_handler(Communicator& communicator, Handle handler);

template <class Visit>
void for_each_communicator(const Visit& visit) {
  detail::ledger.communicators.for_each([&](const Communicator& communicator) {
    if (communicator.is_alive.get_first()) visit(communicator);
  });
}

// ---- Files and windows of those communicators

// Of the parent's latest such call. A file's handle is a pointer in every ABI.
void note_file_or_window(const Communicator& parent, const Call& maker, Word made);
// Null if it is not known.
Group* find_file_or_window(const Call& collective, Word handle);

// Communicators too.
template <class Visit>
void for_each_group(const Visit& visit) {
  for_each_communicator(visit);
  for (const HashTable<Group>* table : {&detail::ledger.files, &detail::ledger.windows}) {
    table->for_each([&](const Group& group) {
      if (group.is_alive.get_first()) visit(group);
    });
  }
}

// ---- Requests

inline Request* find_request(Handle handle) {
  Request* request = detail::ledger.requests.find(handle);
  return request != nullptr && request->lives.load(std::memory_order_relaxed) > 0 ? request : nullptr;
}

// The handles that have ever been a request's.
inline std::size_t request_handle_count() { return detail::ledger.requests.size(); }

// Alive or not. Null if there is no memory.
Request* entry_for_request(Handle handle);

template <class Visit>
void for_each_request(const Visit& visit) {
  detail::ledger.requests.for_each([&](const Request& request) {
    if (request.lives.load(std::memory_order_relaxed) > 0) visit(request);
  });
}

// The program holds MPI's own handles, never ours, so an operation is found by its request's.
void link(Handle handle, std::shared_ptr<Operation> operation);
// Unless another operation has the handle by now. Null stands for any.
void unlink(Handle handle, const Operation* operation);
std::shared_ptr<Operation> operation_of(Handle handle);
std::vector<std::shared_ptr<Operation>> all_operations();

// Finds the operations that handles had when it was made, though MPI may have given them out again since.
class EarlierLinks {
 public:
  EarlierLinks();
  EarlierLinks(const EarlierLinks&) = delete;
  EarlierLinks& operator=(const EarlierLinks&) = delete;
  ~EarlierLinks();

  // Once for each handle.
  std::shared_ptr<Operation> operation_of(Handle handle) const;

 private:
  std::uint64_t made_at_;
};

// ---- What a report may conclude

// For a call that failed, or that is not counted.
inline void note_missed_messages() { detail::ledger.has_missed_messages.set(true); }
// Whether every message that this rank has started is counted.
bool counts_are_complete();
// Whether another thread, or a callback, could make an MPI call while this one waits.
bool others_may_call(const Call& waiting);

}  // namespace mpimedic::guard::ledger
