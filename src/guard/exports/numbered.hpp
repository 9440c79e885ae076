// The quick path of a host message under --direct, which must number it.
#pragma once

#include <climits>

#include "guard/direct/numbered_requests.hpp"
#include "guard/direct/posting.hpp"
#include "guard/direct/repeats.hpp"
#include "guard/exports/entry.hpp"
#include "guard/exports/shortcut.hpp"
#include "guard/table/held_arguments.hpp"

namespace mpimedic::guard {

// One that sends or receives at once, or MPI_Sendrecv.
constexpr bool may_repeat(CallId id, const Call& call) {
  if (id == CallId::MPI_Sendrecv || id == CallId::MPI_Sendrecv_c) return true;
  return (call.kind == Kind::blocking || call.kind == Kind::nonblocking) &&
         call.contact == Contact::message && (call.at.dest == none || call.at.source == none) &&
         !direct::is_buffered_send(id);
}

// The channel of a valid host message that is like an earlier one, or null.
template <const Call& call, bool outgoing>
[[gnu::always_inline]] inline const direct::SharedChannel* channel_of_repeat(HeldArguments<call>& arguments) {
  constexpr Roles at = call.at;
  static constexpr Buffer buffer = outgoing ? call.buffers().front() : call.buffers().back();
  if (arguments[buffer.pointer] == 0 || arguments[buffer.count] < 0 || arguments.integer(buffer.count) < 0)
    return nullptr;
  const direct::Repeats::Entry* repeat = direct::repeats->find(
      {arguments[at.comm], arguments[buffer.type], arguments.integer(outgoing ? at.dest : at.source),
       arguments.integer(outgoing ? at.send_tag : at.receive_tag), outgoing});
  if (repeat == nullptr) return nullptr;
  if (repeat->derived != nullptr && !arguments.aside(direct::Repeats::has_its_type, *repeat)) return nullptr;
  if (!has_driver<call>(arguments)) return &repeat->channel;
  if (repeat->derived == nullptr) return is_on_host(arguments, buffer.pointer) ? &repeat->channel : nullptr;
  const bool on_host = arguments[buffer.count] <= INT_MAX &&
                       arguments.aside(detail::is_derived_on_host, arguments[buffer.pointer],
                                       arguments[buffer.count], arguments[buffer.type]);
  return on_host ? &repeat->channel : nullptr;
}

template <const Call& call>
[[gnu::always_inline]] inline bool has_place_for_result(const HeldArguments<call>& arguments) {
  if constexpr (call.at.request != none) return arguments[call.at.request] != 0;
  // Open MPI's MPI_STATUS_IGNORE is null.
  if constexpr (call.at.status != none)
    return arguments[call.at.status] != 0 || abi::constants().status_ignore == 0;
  return true;
}

// Messages repeat only where one thread calls MPI at a time, so nothing becomes due during the call.
template <CallId id, Entry entry, const Call& call, class... Words>
[[gnu::noinline, gnu::flatten]] int enter_numbered(Words... words) {
  constexpr Roles at = call.at;
  HeldArguments<call> arguments{{words...}};
  const auto in_general = [&] {
    return arguments.pass_to([](auto... all) { return enter_with(id, entry, all...); });
  };
  if (direct::repeats == nullptr || duties::any(duties::deliveries) || !has_place_for_result<call>(arguments))
    return in_general();
  const direct::SharedChannel* channel = channel_of_repeat<call, at.dest != none>(arguments);
  if (channel == nullptr || next_if_known(id, entry) == nullptr) return in_general();
  const auto post = [&] { return arguments.forward(next_if_known(id, entry)); };

  if constexpr (at.dest != none && at.source != none) {
    const direct::SharedChannel* incoming = channel_of_repeat<call, false>(arguments);
    if (incoming == nullptr) return in_general();
    return (*channel)->number_alone([&] { return (*incoming)->number_alone(post).first; }).first;
  } else {
    const auto [result, number] = (*channel)->number_alone(post);
    if constexpr (at.request != none) {
      if (result == abi::success)
        direct::file_repeat(abi::load_handle(arguments.pointer(at.request)), *channel, number);
    }
    return result;
  }
}

}  // namespace mpimedic::guard
