// Records a call for as long as it lasts. This is on the path of every message.
#pragma once

#include "guard/watch/traffic.hpp"

namespace mpimedic::guard::watch {

// Only these can make a request, a communicator or a matched message.
constexpr bool has_result_to_note(Kind kind) {
  return kind == Kind::nonblocking || kind == Kind::persistent || kind == Kind::partitioned ||
         kind == Kind::one_sided || kind == Kind::synchronising || kind == Kind::probe ||
         kind == Kind::watched;
}

// What a wrapper knows of its call as it is compiled.
enum class Message : std::uint8_t { plain_send, plain_receive, other_send, other };

// For (buf, count, datatype, peer, tag, comm, ...).
template <class... Rest>
[[gnu::always_inline]] inline bool count_quickly(ThreadCall& thread, Shared<std::uint64_t> Channel::*counter,
                                                 Word /*buf*/, Word /*count*/, Word /*datatype*/, Word peer,
                                                 Word tag, Word comm, Rest... /*rest*/) {
  Channel* channel = channel_at_home(static_cast<Key>(comm), static_cast<int>(peer), static_cast<int>(tag));
  if (channel != nullptr) thread.number.set((channel->*counter).add_one());
  return channel != nullptr;
}

constexpr bool may_poll(Kind kind) { return kind != Kind::blocking && kind != Kind::nonblocking; }

template <Kind kind, Message message, class Work, class... Words>
[[gnu::always_inline]] inline int watched_call(const Call& call, const void* caller, const Work& work,
                                               Words... words) {
  if constexpr (kind == Kind::comm_free || kind == Kind::comm_disconnect)
    forget_communicator(reinterpret_cast<const void*>(words)...);

  // A frame that is not deeper than the recorded one means that an error handler jumped out of that call.
  ThreadCall& thread = own_call();
  const auto frame = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  (may_poll(kind) && call.polls ? thread.polls : thread.calls).add_one();
  if (frame < thread.frame.get()) [[unlikely]] {
    note_inner_call(thread, call, std::array<Word, sizeof...(words)>{words...}.data());
    return work();
  }

  [[maybe_unused]] std::size_t index = 0;
  (thread.arguments[index++].set(words), ...);
  thread.call.set(&call);
  thread.caller.set(reinterpret_cast<std::uintptr_t>(caller));
  if constexpr (message == Message::plain_receive) {
    if (!count_quickly(thread, &Channel::posted, words...)) [[unlikely]]
      count_call(thread, call);
  } else if constexpr (kind != Kind::completion && message != Message::plain_send) {
    count_call(thread, call);
  }
  struct Scope {
    ThreadCall& thread;
    ~Scope() { thread.frame.set(0); }
  };
  thread.frame.set_last(frame);
  const Scope scope{thread};

  const int result = work();
  if (result != abi::success) [[unlikely]] {
    if (call.contact != Contact::none) stop_counting();
    return result;
  }
  if constexpr (message == Message::plain_send) {
    if (!count_quickly(thread, &Channel::sent, words...)) [[unlikely]]
      count_send(thread, call);
  } else if constexpr (message == Message::other_send) {
    count_send(thread, call);
  }
  if constexpr (has_result_to_note(kind)) note_result(thread, call);
  return result;
}

}  // namespace mpimedic::guard::watch
