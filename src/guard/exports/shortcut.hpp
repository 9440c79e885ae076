// Which calls may go straight to MPI.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>

#include "device/device.hpp"
#include "device/host_memory.hpp"
#include "guard/process/duties.hpp"
#include "guard/process/home.hpp"
#include "guard/table/held_arguments.hpp"

namespace mpimedic::guard {

// When a call may go straight to MPI in a process with a GPU driver.
enum class Shortcut : std::uint8_t { never, always, no_request_is_tracked, buffers_are_on_host };

// With a predefined datatype, such a buffer lies where its pointer does. A neighbour may be MPI_PROC_NULL,
// and then its block need not exist.
constexpr bool is_one_array(const Buffer& buffer) {
  return buffer.type != none && buffer.displacements == none && buffer.shape != Shape::per_neighbour;
}

constexpr Shortcut shortcut_for(const Call& call) {
  switch (call.kind) {
    case Kind::blocking:
    case Kind::nonblocking:
    case Kind::persistent:
      return std::ranges::all_of(call.buffers(), is_one_array) ? Shortcut::buffers_are_on_host
                                                               : Shortcut::never;
    case Kind::completion:
    case Kind::start:
    case Kind::request_free: return Shortcut::no_request_is_tracked;
    case Kind::synchronising:
    case Kind::probe: return Shortcut::always;
    default: return Shortcut::never;
  }
}

// The duties that keep a call from going straight to MPI. They hold without a driver too, since the stand-ins
// for missing functions track requests.
constexpr duties::Mask duties_of(const Call& call) {
  const Shortcut shortcut = shortcut_for(call);
  const bool ignores_requests = shortcut == Shortcut::always || shortcut == Shortcut::buffers_are_on_host;
  const bool ignores_numbers =
      call.kind == Kind::completion || (call.kind == Kind::blocking && call.contact != Contact::message);
  return duties::deliveries | (ignores_requests ? 0 : duties::tracked_requests) |
         (ignores_numbers ? 0 : duties::numbering);
}

namespace detail {

// Predefined datatypes, as calls have passed them. Unused entries make 0 count as one, which MPI rejects or
// ignores.
inline constinit std::array<std::atomic<Word>, 64> plain_types{};

inline std::atomic<Word>& plain_type(Word type) { return plain_types[home_in(plain_types, type)]; }

// Positive only once a driver has been found.
[[gnu::tls_model("initial-exec")]] inline constinit thread_local std::int64_t calls_until_next_look = 0;

bool learn_if_plain(Word type);
bool is_derived_on_host(Word pointer, std::int64_t count, Word type);
bool look_at_known_driver();
bool look_for_gpu();

}  // namespace detail

// Whether a driver is loaded. It notes the use of a GPU on the way. Only a buffer is worth looking for a new
// driver.
template <const Call& call>
[[gnu::always_inline]] inline bool has_driver(HeldArguments<call>& arguments) {
  if (device::surely_absent()) return false;
  if (--detail::calls_until_next_look >= 0) [[likely]]
    return true;
  return arguments.aside(call.buffer_count > 0 ? detail::look_for_gpu : detail::look_at_known_driver);
}

// These need a loaded driver. False says nothing.

// On any ABI.
inline bool may_be_in_place(Word pointer) { return pointer == -1 || pointer == 1; }

inline bool needs_no_query(Word pointer) {
  return device::surely_host(pointer) || pointer == 0 || may_be_in_place(pointer);
}

template <const Call& call>
[[gnu::always_inline]] inline bool is_on_host(HeldArguments<call>& arguments, Index pointer) {
  if (needs_no_query(arguments[pointer])) [[likely]]
    return true;
  return arguments.aside(device::driver_says_host, arguments[pointer]);
}

template <const Call& call, std::size_t index>
[[gnu::always_inline]] inline bool buffer_is_on_host(HeldArguments<call>& arguments) {
  static constexpr Buffer buffer = call.buffer_slots[index];
  // The root's own block need not exist either.
  if constexpr (buffer.in_place == InPlace::skips_own_block) {
    if (may_be_in_place(arguments[call.buffer_slots[1 - index].pointer])) return false;
  }
  const Word type = arguments[buffer.type];
  if (detail::plain_type(type).load(std::memory_order_relaxed) == type) [[likely]]
    return is_on_host(arguments, buffer.pointer);
  // A handle that MPI ignores may by now be another thread's, which can free its plan.
  if constexpr (buffer.shape == Shape::single && buffer.count != none && buffer.ranks == Ranks::all) {
    const Word pointer = arguments[buffer.pointer];
    const Word count = buffer.wide_count ? arguments[buffer.count] : arguments.integer(buffer.count);
    if (count > 0 && !may_be_in_place(pointer) &&
        arguments.aside(detail::is_derived_on_host, pointer, count, type))
      return true;
  }
  return arguments.aside(detail::learn_if_plain, arguments[buffer.type]) &&
         is_on_host(arguments, buffer.pointer);
}

template <const Call& call, std::size_t... index>
[[gnu::always_inline]] inline bool all_are_on_host([[maybe_unused]] HeldArguments<call>& arguments,
                                                   std::index_sequence<index...> /*buffers*/) {
  return (buffer_is_on_host<call, index>(arguments) && ...);
}

// For a call that none of its duties bars.
template <const Call& call>
[[gnu::always_inline]] inline bool needs_nothing(HeldArguments<call>& arguments) {
  constexpr Shortcut shortcut = shortcut_for(call);
  // The call that made or started its request has looked at the driver.
  if constexpr (call.kind == Kind::completion) return true;
  if (!has_driver<call>(arguments)) return true;
  if constexpr (shortcut == Shortcut::buffers_are_on_host) {
    return all_are_on_host(arguments, std::make_index_sequence<call.buffer_count>());
  } else {
    return shortcut != Shortcut::never;
  }
}

}  // namespace mpimedic::guard
