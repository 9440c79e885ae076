// Records a call for as long as it lasts. This is on the path of every message, so what follows from the
// call's row is decided as its wrapper is compiled.
#pragma once

#include "guard/watch/traffic.hpp"

namespace mpimedic::guard::watch {

template <const Call& call>
[[gnu::always_inline]] inline void count_before(ThreadCall& thread, const Word* arguments) {
  constexpr Roles at = call.at;
  if constexpr (call.contact == Contact::message) {
    if constexpr (at.source != none && call.kind != Kind::persistent) {
      thread.number.set(count_message(static_cast<Key>(arguments[at.comm]),
                                      static_cast<int>(arguments[at.source]),
                                      static_cast<int>(arguments[at.receive_tag]), &Channel::posted));
    }
  } else if constexpr (call.contact == Contact::collective) {
    thread.number.set(count_collective(static_cast<Key>(arguments[at.comm])));
    if constexpr (at.newcomm != none) clear_new_communicator(reinterpret_cast<void*>(arguments[at.newcomm]));
  } else if constexpr (call.contact == Contact::probe) {
    count_probe(thread, *thread.call.get());
  } else if constexpr (call.contact == Contact::start) {
    count_starts(thread, *thread.call.get());
  } else if constexpr (call.contact == Contact::cancel) {
    stop_counting();
  }
}

// A send is counted here, while its message is on the way. So whoever reads the counts must add one that is
// in progress.
template <const Call& call>
[[gnu::always_inline]] inline void note_success(ThreadCall& thread, const Call& row, const Word* arguments) {
  constexpr Roles at = call.at;
  if constexpr (call.contact == Contact::message && at.dest != none && call.kind != Kind::persistent) {
    const std::uint64_t number =
        count_message(static_cast<Key>(arguments[at.comm]), static_cast<int>(arguments[at.dest]),
                      static_cast<int>(arguments[at.send_tag]), &Channel::sent);
    if constexpr (at.source == none) thread.number.set(number);
  }
  if constexpr (call.contact == Contact::probe && call.polls && at.message != none) {
    count_probe_that_took(thread, row);
  } else if constexpr (at.newcomm != none) {
    if constexpr (call.contact == Contact::collective) note_communicator(thread, row);
  } else if constexpr (makes_request(call)) {
    note_request<call>(row, arguments, thread.number.get());
  }
}

// `row` is the table's own, of which `call` is a copy.
template <const Call& call, class Work, class... Words>
[[gnu::always_inline]] inline int watched_call(const Call& row, const void* caller, const Work& work,
                                               Words... words) {
  using Arguments = std::array<Word, sizeof...(words)>;
  if constexpr (call.contact == Contact::comm_free)
    forget_communicator(reinterpret_cast<const void*>(words)...);

  // A frame that is not deeper than the recorded one means that an error handler jumped out of that call.
  ThreadCall& thread = own_call();
  const auto frame = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  (call.polls ? thread.polls : thread.calls).add_one();
  if (frame < thread.frame.get()) [[unlikely]] {
    note_inner_call(thread, row, Arguments{words...}.data());
    return work();
  }

  [[maybe_unused]] std::size_t index = 0;
  (thread.arguments[index++].set(words), ...);
  thread.call.set(&row);
  thread.caller.set(reinterpret_cast<std::uintptr_t>(caller));
  count_before<call>(thread, Arguments{words...}.data());
  struct Scope {
    ThreadCall& thread;
    ~Scope() { thread.frame.set(0); }
  };
  thread.frame.set_last(frame);
  const Scope scope{thread};

  const int result = work();
  if (result == abi::success) [[likely]] {
    note_success<call>(thread, row, Arguments{words...}.data());
  } else if (call.contact != Contact::none) {
    stop_counting();
  }
  return result;
}

}  // namespace mpimedic::guard::watch
