#include "guard/watch/traffic.hpp"

namespace mpimedic::guard::watch {
namespace {

using detail::channel_table;

constinit Shared<bool> uncounted, serialised, past_callbacks;

Channel* channel_for(Key comm, int peer, int tag, bool may_add = true) {
  if (uncounted.get()) return nullptr;
  const Key key = detail::channel_key(comm, peer, tag);
  Channel* channel =
      search(channel_table, key, [&](const Channel& entry) { return entry.is_for(comm, peer, tag); });
  if (channel != nullptr || !may_add) return channel;
  channel = search(channel_table, key, is_unused);
  if (channel == nullptr) {
    uncounted.set(true);
    return nullptr;
  }
  channel->peer.set(peer);
  channel->tag.set(tag);
  channel->sent.set(0);
  channel->posted.set(0);
  channel->comm.set(comm);
  return channel;
}

// A message that a callback sends from inside another call is not counted. A profiler's repeat of the outer
// call, and MPI-IO's messages on communicators of its own, need not be.
void note_inner_call(ThreadCall& thread, const Call& call, Key comm) {
  thread.count(call);
  const bool moves_message = call.contact == Contact::message || call.contact == Contact::start;
  if (!moves_message || &call == thread.call.get()) return;
  if (call.at.comm == none || find_communicator(comm) != nullptr) stop_counting();
}

// MPI_Finalize first deletes the attributes of MPI_COMM_SELF, ours last, and their callbacks may send.
void notice_end_of_callbacks() {
  constexpr auto copy = +[](Word, Word, Word, Word, Word, int* keep) { return *keep = 0; };
  constexpr auto remove = +[](Word, Word, Word, Word) {
    past_callbacks.set(true);
    return abi::success;
  };
  int key = 0;
  if (pmpi::Comm_create_keyval(copy, remove, &key, 0) != abi::success) return;
  pmpi::Comm_set_attr(abi::predefined().comm_self, key, 0);
  pmpi::Comm_free_keyval(&key);
}

}  // namespace

std::uint64_t detail::count_away_from_home(Key comm, int peer, int tag,
                                           Shared<std::uint64_t> Channel::*counter) {
  Channel* channel = channel_for(comm, peer, tag);
  return channel != nullptr ? (channel->*counter).add_one() : 0;
}

std::uint64_t count_receive(const ThreadCall& thread, const Call& call) {
  return count_message(comm_of(thread, call), thread.integer(call.at.source),
                       thread.integer(call.at.receive_tag), &Channel::posted);
}

// A probe that leaves the message waits for the one after the last receive.
void count_probe(ThreadCall& thread, const Call& call) {
  if (call.at.message != none) return thread.number.set(count_receive(thread, call));
  const Channel* channel =
      channel_for(comm_of(thread, call), thread.integer(call.at.source), thread.integer(call.at.receive_tag));
  thread.number.set(channel != nullptr ? channel->posted.get() + 1 : 0);
}

void count_starts(const void* handles, int count) {
  if (handles == nullptr || !abi::is_known()) return;
  for (int i = 0; i < count; ++i) {
    const auto key = static_cast<Key>(abi::load_handle(handles, i));
    Request* request = find_request(key);
    const Call* maker = request != nullptr ? request->call.get() : nullptr;
    if (maker == nullptr) {
      uncounted.set(true);
    } else if (maker->contact == Contact::message) {
      request->number.set(count_message(request->comm.get(), request->peer.get(), request->tag.get(),
                                        maker->at.dest != none ? &Channel::sent : &Channel::posted));
    }
  }
}

std::uint64_t number_of_send_in_progress(const ThreadCall& thread, const Call& call) {
  const Channel* channel = channel_for(comm_of(thread, call), thread.integer(call.at.dest),
                                       thread.integer(call.at.send_tag), false);
  return uncounted.get() ? 0 : channel != nullptr ? channel->sent.get() + 1 : 1;
}

bool prepare_slot(const Call& call, Key comm, std::uintptr_t frame) {
  ThreadCall& thread = own_call();
  const std::uintptr_t outer = thread.frame.get();
  if (frame < outer) {
    note_inner_call(thread, call, comm);
    return false;
  }
  // This frame is not deeper than the recorded one, so an error handler has jumped out of that call.
  if (outer != 0) stop_counting();
  return true;
}

void forget_communicator(const void* handle_address) {
  if (handle_address == nullptr) return;
  const Key comm = key_at(handle_address);
  if (Communicator* communicator = find_communicator(comm)) communicator->comm.set(0);
  for (Channel& channel : channel_table) {
    if (channel.comm.get() == comm) channel.comm.set(0);
  }
}

void start_counting() {
  int has_world = 0;
  pmpi::Initialized(&has_world);
  if (has_world == 0 || find_communicator(static_cast<Key>(abi::predefined().comm_world)) != nullptr) return;
  note_world();
  notice_end_of_callbacks();
  int level = 0;
  serialised.set(pmpi::Query_thread(&level) == abi::success && level != abi::constants().thread_multiple);
}

void stop_counting() { uncounted.set(true); }

bool counts_are_complete() { return !uncounted.get() && (serialised.get() || thread_calls().size() == 1); }

bool others_may_call(const Call& waiting) {
  return (!serialised.get() && program_has_threads()) ||
         (waiting.kind == Kind::finalize && !past_callbacks.get());
}

std::span<const Channel> channels() { return channel_table; }

}  // namespace mpimedic::guard::watch
