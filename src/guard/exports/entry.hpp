// The way into the guard, behind every exported name.
#pragma once

#include <array>
#include <climits>

#include "guard/direct/node.hpp"
#include "guard/direct/repeats.hpp"
#include "guard/exports/shortcut.hpp"
#include "guard/table/invocation.hpp"
#include "guard/watch/watched_call.hpp"
#include "record/lazy_symbol.hpp"

namespace mpimedic::guard {

using Arguments = std::array<Word, max_parameters>;

namespace detail {

inline constinit std::array<std::array<record::LazySymbol, 2>, call_count> definitions{};

inline record::LazySymbol& definition_of(CallId call, Entry entry) {
  return definitions[static_cast<std::size_t>(call)][static_cast<std::size_t>(entry)];
}

}  // namespace detail

int enter(CallId call, Entry entry, const Arguments& arguments);
// After a call that went straight to MPI: another thread has made something due meanwhile.
int leave(CallId call, Entry entry, const Arguments& arguments, int result);

// These two are out of line, so that the wrappers stay small.
template <class... Words>
[[gnu::noinline]] int enter_with(CallId call, Entry entry, Words... words) {
  return enter(call, entry, {words...});
}

template <class... Words>
[[gnu::noinline, gnu::cold]] int leave_with(CallId call, Entry entry, int result, Words... words) {
  return leave(call, entry, {words...}, result);
}

template <class... Words>
[[gnu::always_inline]] inline int call_next(void* next, Words... words) {
  return reinterpret_cast<int (*)(Words...)>(next)(words...);
}

// With --direct: the channel of a valid host message that is like an earlier one, or null.
inline const direct::SharedChannel* channel_of_repeat(Word buffer, Word count, Word type, Word peer, Word tag,
                                                      Word comm, bool outgoing) {
  if (direct::repeats == nullptr || buffer == 0 || count < 0 || static_cast<int>(count) < 0) return nullptr;
  const direct::Repeats::Entry* repeat =
      direct::repeats->find({comm, type, static_cast<int>(peer), static_cast<int>(tag), outgoing});
  if (repeat == nullptr) return nullptr;
  if (!may_have_gpu_memory()) return &repeat->channel;
  const bool on_host = repeat->derived == nullptr
                           ? is_on_host(buffer)
                           : count <= INT_MAX && detail::is_derived_on_host(buffer, count, type);
  return on_host ? &repeat->channel : nullptr;
}

// Open MPI's MPI_STATUS_IGNORE is null.
inline bool is_valid_status(Word status) { return status != 0 || abi::constants().status_ignore == 0; }

// A plain send or receive, whose last parameter is a status or a request if it has one more. Messages repeat
// only where one thread calls MPI at a time, so nothing becomes due during the call.
template <CallId call, Entry entry, Kind kind, bool outgoing, class... Last>
[[gnu::noinline]] int enter_numbered(void* next, Word buffer, Word count, Word type, Word peer, Word tag,
                                     Word comm, Last... last) {
  const direct::SharedChannel* channel = channel_of_repeat(buffer, count, type, peer, tag, comm, outgoing);
  const bool is_valid = ((kind == Kind::blocking ? is_valid_status(last) : last != 0) && ...);
  if (next == nullptr || channel == nullptr || !is_valid || !nothing_is_due())
    return enter(call, entry, {buffer, count, type, peer, tag, comm, last...});
  const auto [result, number] = (*channel)->number_alone(
      [&] { return call_next(next, buffer, count, type, peer, tag, comm, last...); });
  if constexpr (kind == Kind::nonblocking) {
    if (result == abi::success)
      direct::note_request(abi::load_handle(reinterpret_cast<void*>(last)...), *channel, number);
  }
  return result;
}

// The same for MPI_Sendrecv.
template <class... Words>
[[gnu::noinline]] int enter_numbered_exchange(CallId call, Entry entry, void* next, Words... words) {
  const auto [out, out_count, out_type, dest, out_tag, in, in_count, in_type, source, in_tag, comm, status] =
      std::array{words...};
  const direct::SharedChannel* outgoing =
      channel_of_repeat(out, out_count, out_type, dest, out_tag, comm, true);
  const direct::SharedChannel* incoming =
      channel_of_repeat(in, in_count, in_type, source, in_tag, comm, false);
  if (next == nullptr || outgoing == nullptr || incoming == nullptr || !is_valid_status(status) ||
      !nothing_is_due())
    return enter(call, entry, {words...});
  const auto receive = [&] {
    return (*incoming)->number_alone([&] { return call_next(next, words...); }).first;
  };
  return (*outgoing)->number_alone(receive).first;
}

// (buf, count, datatype, dest or source, tag, comm), and perhaps a status or a request.
constexpr bool is_plain_message(const Call& call) {
  return (call.kind == Kind::blocking || call.kind == Kind::nonblocking) &&
         call.contact == Contact::message && (call.at.dest == none || call.at.source == none);
}

// Without a GPU driver in the process, or for a message on the heap or the stack, this is a few loads and a
// call.
template <CallId id, Entry entry, const Call& call, class... Words>
[[gnu::always_inline]] inline int pass_on(Words... words) {
  void* next = detail::definition_of(id, entry).if_resolved();
  if (direct::is_on()) [[unlikely]] {
    if constexpr (is_plain_message(call) && !direct::is_buffered_send(id)) {
      return enter_numbered<id, entry, call.kind, call.at.dest != none>(next, words...);
    } else if constexpr (id == CallId::MPI_Sendrecv || id == CallId::MPI_Sendrecv_c) {
      return enter_numbered_exchange(id, entry, next, words...);
    } else if constexpr (call.kind != Kind::completion &&
                         (call.kind != Kind::blocking || call.contact == Contact::message)) {
      return enter_with(id, entry, words...);
    }
  }
  if constexpr (!always_intercepted(call.kind)) {
    if (next != nullptr && needs_nothing<call>(words...)) [[likely]] {
      const int result = call_next(next, words...);
      if (call.kind == Kind::nonblocking || call.kind == Kind::persistent || nothing_is_due()) [[likely]]
        return result;
      return leave_with(id, entry, result, words...);
    }
  }
  return enter_with(id, entry, words...);
}

// `call` is a copy of the table's row that the compiler can see into.
template <CallId id, Entry entry, const Call& call, class... Words>
[[gnu::always_inline]] inline int wrapper(const void* caller, Words... words) {
  const auto work = [=] { return pass_on<id, entry, call>(words...); };
  return watch::watched_call<call>(call_of(id), caller, work, words...);
}

}  // namespace mpimedic::guard
