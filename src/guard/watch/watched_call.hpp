// Records a call for as long as it lasts. This is on the path of every message, so what follows from the
// call's row is decided as its wrapper is compiled.
#pragma once

#include "guard/table/held_arguments.hpp"
#include "guard/watch/traffic.hpp"

namespace mpimedic::guard::watch {

template <const Call& call, std::size_t... i>
[[gnu::always_inline]] inline void record_arguments(ThreadCall& thread, const HeldArguments<call>& arguments,
                                                    std::index_sequence<i...> /*positions*/) {
  ((std::bool_constant<is_recorded(call, i)>() ? thread.arguments[i].set(arguments[i]) : void()), ...);
}

template <const Call& call>
[[gnu::always_inline]] inline void count_before(ThreadCall& thread, const Call& row,
                                                HeldArguments<call>& arguments) {
  constexpr Roles at = call.at;
  if constexpr (call.contact == Contact::message) {
    if constexpr (at.source != none && call.kind != Kind::persistent) {
      Channel* channel = channel_at_home(static_cast<Key>(arguments[at.comm]), arguments.integer(at.source),
                                         arguments.integer(at.receive_tag));
      std::uint64_t number = 0;
      if (channel != nullptr) [[likely]] {
        number = channel->posted.add_one();
      } else {
        number = arguments.aside(count_receive, thread, row);
      }
      thread.number.set(number);
    }
  } else if constexpr (call.contact == Contact::collective) {
    thread.number.set(count_collective(static_cast<Key>(arguments[at.comm])));
    if constexpr (at.newcomm != none) clear_new_communicator(arguments.pointer(at.newcomm));
  } else if constexpr (call.contact == Contact::probe && !call.polls) {
    count_probe(thread, row);
  } else if constexpr (call.contact == Contact::start && at.requests != none) {
    count_starts(arguments.pointer(at.requests), arguments.integer(at.count));
  } else if constexpr (call.contact == Contact::start) {
    count_starts(arguments.pointer(at.request), 1);
  } else if constexpr (call.contact == Contact::cancel) {
    stop_counting();
  }
}

// A send is counted here, while its message is on the way. So whoever reads the counts must add one that is
// in progress. Values come from the record, since each one that is kept across the call costs more.
template <const Call& call>
[[gnu::always_inline]] inline void note_success(ThreadCall& thread, const Call& row,
                                                const HeldArguments<call>& arguments) {
  constexpr Roles at = call.at;
  if constexpr (call.contact == Contact::message && at.dest != none && call.kind != Kind::persistent) {
    const std::uint64_t number = count_message(comm_of(thread, call), thread.integer(at.dest),
                                               thread.integer(at.send_tag), &Channel::sent);
    if constexpr (at.source == none && at.request != none) thread.number.set(number);
  }
  if constexpr (call.contact == Contact::probe && call.polls && at.message != none) {
    const auto* found = static_cast<const int*>(arguments.pointer(at.flag));
    if (found != nullptr && *found != 0) count_receive(thread, row);
  } else if constexpr (at.newcomm != none) {
    if constexpr (call.contact == Contact::collective)
      note_communicator(thread, row, arguments.pointer(at.newcomm));
  } else if constexpr (makes_request(call)) {
    note_request<call>(thread, row, arguments.pointer(at.request));
  }
}

// Of the exported function, since all on the way here is inlined into it. So is the return address below.
[[gnu::always_inline]] inline std::uintptr_t own_frame() {
  return reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
}

// Keeps the compiler from saving the address of each member across the call, which costs more than it gains.
[[gnu::always_inline]] inline ThreadCall& afresh(ThreadCall& thread) {
  ThreadCall* address = &thread;
  asm("" : "+r"(address));
  return *address;
}

// `row` is the table's own, of which `call` is a copy.
template <const Call& call, int (*work)(HeldArguments<call>&)>
[[gnu::always_inline]] inline int watched_call(const Call& row, HeldArguments<call>& arguments) {
  if constexpr (call.contact == Contact::comm_free) forget_communicator(arguments.pointer(0));

  if (!has_idle_slot()) [[unlikely]] {
    const Key comm = call.at.comm != none ? static_cast<Key>(arguments[call.at.comm]) : 0;
    if (!arguments.aside(prepare_slot, row, comm, own_frame())) return work(arguments);
  }

  ThreadCall& thread = own_slot();
  thread.count(call);
  thread.call.set(&row);
  thread.caller.set(reinterpret_cast<std::uintptr_t>(__builtin_return_address(0)));
  record_arguments<call>(thread, arguments, arguments.positions);
  count_before<call>(thread, row, arguments);

  // An error handler may also leave by an exception.
  struct Scope {
    ThreadCall& thread;
    bool succeeded = false;
    [[gnu::always_inline]] ~Scope() {
      if (!succeeded && call.contact != Contact::none) stop_counting();
      thread.frame.set(0);
    }
  };
  thread.frame.set_last(own_frame());
  Scope scope{thread};
  if (const int result = work(arguments); result != abi::success) [[unlikely]]
    return result;
  scope.succeeded = true;
  note_success<call>(afresh(thread), row, arguments);
  return abi::success;
}

}  // namespace mpimedic::guard::watch
