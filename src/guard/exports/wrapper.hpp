// What is behind every exported name. `call` is a copy of the table's row that the compiler can see into.
#pragma once

#include "guard/exports/numbered.hpp"
#include "guard/watch/watched_call.hpp"

namespace mpimedic::guard {

// `leave` needs the handle on which it would raise an error, and a new window. The others need not be kept.
constexpr bool matters_afterwards(const Call& call, Index index) {
  return index == call.at.comm || index == call.at.win || index == call.at.fh ||
         call.kind == Kind::window_create;
}

template <CallId id, Entry entry, const Call& call, std::size_t... i>
[[gnu::always_inline]] inline int go_straight(void* next, const HeldArguments<call>& arguments,
                                              std::index_sequence<i...> /*positions*/) {
  const int result = arguments.forward(next);
  if (call.kind == Kind::nonblocking || call.kind == Kind::persistent || !duties::any(duties::deliveries))
      [[likely]]
    return result;
  return leave_with(id, entry, result,
                    (std::bool_constant<matters_afterwards(call, i)>() ? arguments[i] : 0)...);
}

// Without a GPU driver in the process, or for a message on the heap or the stack, this is a few loads and a
// call.
template <CallId id, Entry entry, const Call& call>
[[gnu::always_inline]] inline int pass_on(HeldArguments<call>& arguments) {
  constexpr duties::Mask its_duties = duties_of(call);
  if (duties::any(its_duties)) [[unlikely]] {
    if constexpr (may_repeat(id, call))
      return arguments.pass_to([](auto... words) { return enter_numbered<id, entry, call>(words...); });
  } else if constexpr (!always_intercepted(call.kind)) {
    if (needs_nothing<call>(arguments)) [[likely]] {
      if (void* next = next_if_known(id, entry); next != nullptr) [[likely]]
        return go_straight<id, entry, call>(next, arguments, arguments.positions);
    }
  }
  return arguments.pass_to([](auto... words) { return enter_with(id, entry, words...); });
}

template <CallId id, Entry entry, const Call& call, class... Words>
[[gnu::always_inline]] inline int wrapper(Words... words) {
  if constexpr (call.kind == Kind::type_free) return enter_with(id, entry, words...);
  HeldArguments<call> arguments{{words...}};
  return watch::watched_call<call, pass_on<id, entry, call>>(call_of(id), arguments);
}

}  // namespace mpimedic::guard
