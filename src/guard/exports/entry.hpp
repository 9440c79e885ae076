// The way into the guard, behind every exported name.
#pragma once

#include <array>
#include <atomic>

#include "device/device.hpp"
#include "device/host_memory.hpp"
#include "guard/direct/node.hpp"
#include "guard/direct/repeats.hpp"
#include "guard/process/activity.hpp"
#include "guard/requests/orphans.hpp"
#include "guard/requests/registry.hpp"
#include "guard/table/invocation.hpp"
#include "guard/watch/watched_call.hpp"
#include "guard/windows/shadow.hpp"
#include "record/lazy_symbol.hpp"

namespace mpimedic::guard {

using Arguments = std::array<Word, max_parameters>;

namespace detail {

inline constinit std::array<std::array<record::LazySymbol, 2>, call_count> definitions{};

inline record::LazySymbol& definition_of(CallId call, Entry entry) {
  return definitions[static_cast<std::size_t>(call)][static_cast<std::size_t>(entry)];
}

// Predefined datatypes that `needs_nothing` has seen, once it has no more GPU use to note.
inline constinit std::array<std::atomic<Word>, 64> plain_types{};

inline std::atomic<Word>& plain_type(Word type) { return plain_types[watch::home_in(plain_types, type)]; }

}  // namespace detail

inline bool nothing_is_due() { return !orphans::any() && !Shadow::any(); }

int enter(CallId call, Entry entry, const Arguments& arguments);

// Whether a message is plainly on the host, and nothing else is due with it. False says nothing.
bool needs_nothing(Word buffer, Word type);

// Out of line, so that the wrapper stays small.
template <CallId call, Entry entry, bool one_message, class... Words>
[[gnu::noinline]] int enter_slowly(void* next, Words... words) {
  if constexpr (one_message) {
    const std::array<Word, sizeof...(words)> arguments{words...};
    if (next != nullptr && needs_nothing(arguments[0], arguments[2]))
      return reinterpret_cast<int (*)(Words...)>(next)(words...);
  }
  return enter(call, entry, {words...});
}

// For (buf, count, datatype, ...), in a program that uses a GPU.
template <class... Rest>
[[gnu::always_inline]] inline bool is_plain_host_message(Word buffer, Word /*count*/, Word type,
                                                         Rest... /*rest*/) {
  return type != 0 && detail::plain_type(type).load(std::memory_order_relaxed) == type && nothing_is_due() &&
         (device::surely_host(buffer) || device::driver_says_host(buffer));
}

// Notes the use of a GPU on the way.
inline bool is_surely_on_host(Word buffer) {
  if (device::surely_absent()) return true;
  activity::check_thread_for_gpu_use();
  return device::surely_host(buffer) || !device::driver_loaded() || device::driver_says_host(buffer);
}

// With --direct: a plain send or receive, whose last parameter is a status or a request if it has one more.
template <CallId call, Entry entry, Kind kind, bool outgoing, class... Last>
[[gnu::noinline]] int enter_numbered(void* next, Word buffer, Word count, Word type, Word peer, Word tag,
                                     Word comm, Last... last) {
  const direct::SharedChannel* channel =
      direct::repeats != nullptr
          ? direct::repeats->find({comm, type, static_cast<int>(peer), static_cast<int>(tag), outgoing})
          : nullptr;
  // Open MPI's MPI_STATUS_IGNORE is null too.
  const bool is_valid =
      buffer != 0 && count >= 0 && static_cast<int>(count) >= 0 &&
      ((last != 0 || (kind == Kind::blocking && abi::constants().status_ignore == 0)) && ...);
  if (next == nullptr || channel == nullptr || !is_valid || !is_surely_on_host(buffer) || !nothing_is_due())
    return enter(call, entry, {buffer, count, type, peer, tag, comm, last...});
  const auto [result, number] = (*channel)->number_alone([&] {
    return reinterpret_cast<int (*)(Word, Word, Word, Word, Word, Word, Last...)>(next)(
        buffer, count, type, peer, tag, comm, last...);
  });
  if constexpr (kind == Kind::nonblocking) {
    if (result == abi::success)
      direct::note_request(abi::load_handle(reinterpret_cast<void*>(last)...), *channel, number);
  }
  return result;
}

// Without a GPU driver in the process, or for a message on the heap or the stack, this is a few loads and a
// call.
template <CallId call, Entry entry, Kind kind, bool one_message, watch::Message message, class... Words>
[[gnu::always_inline]] inline int pass_on(Words... words) {
  using enum watch::Message;
  void* next = detail::definition_of(call, entry).if_resolved();
  if (direct::is_on()) [[unlikely]] {
    if constexpr ((message == plain_send || message == plain_receive) && !direct::is_buffered_send(call)) {
      return enter_numbered<call, entry, kind, message == plain_send>(next, words...);
    } else if constexpr (kind != Kind::completion) {
      return enter_slowly<call, entry, false>(next, words...);
    }
  }
  if constexpr (!always_intercepted(kind)) {
    if (next != nullptr && device::surely_absent() && !requests::any() && !orphans::any()) [[likely]] {
      return reinterpret_cast<int (*)(Words...)>(next)(words...);
    }
  }
  if constexpr (one_message) {
    if (next != nullptr && is_plain_host_message(words...))
      return reinterpret_cast<int (*)(Words...)>(next)(words...);
  }
  return enter_slowly<call, entry, one_message>(next, words...);
}

template <CallId call, Entry entry, Kind kind, bool one_message, watch::Message message, class... Words>
[[gnu::always_inline]] inline int wrapper(const void* caller, Words... words) {
  const auto work = [=] { return pass_on<call, entry, kind, one_message, message>(words...); };
  return watch::watched_call<kind, message>(call_of(call), caller, work, words...);
}

}  // namespace mpimedic::guard
