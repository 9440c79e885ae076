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

template <Kind kind, class Work, class... Words>
[[gnu::always_inline]] inline int watched_call(const Call& call, const void* caller, const Work& work,
                                               Words... words) {
  if constexpr (kind == Kind::comm_free || kind == Kind::comm_disconnect)
    forget_communicator(reinterpret_cast<const void*>(words)...);

  // A frame that is not deeper than the recorded one means that an error handler jumped out of that call.
  ThreadCall& thread = own_call();
  const auto frame = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  (call.polls ? thread.polls : thread.calls).add_one();
  if (frame < thread.frame.get()) [[unlikely]] {
    note_inner_call(thread, call, std::array<Word, sizeof...(words)>{words...}.data());
    return work();
  }

  [[maybe_unused]] std::size_t index = 0;
  (thread.arguments[index++].set(words), ...);
  thread.call.set(&call);
  thread.caller.set(reinterpret_cast<std::uintptr_t>(caller));
  if constexpr (kind != Kind::completion) count_call(thread, call);
  struct Scope {
    ThreadCall& thread;
    ~Scope() { thread.frame.set(0); }
  };
  thread.frame.set(frame);
  const Scope scope{thread};

  const int result = work();
  if (result != abi::success) [[unlikely]] {
    if (call.contact != Contact::none) stop_counting();
  } else if constexpr (has_result_to_note(kind)) {
    note_result(thread, call);
  }
  return result;
}

}  // namespace mpimedic::guard::watch
