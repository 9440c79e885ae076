// Which calls may go straight to MPI although a GPU driver is, or may be, in the process.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>

#include "device/device.hpp"
#include "device/host_memory.hpp"
#include "guard/process/activity.hpp"
#include "guard/requests/orphans.hpp"
#include "guard/requests/registry.hpp"
#include "guard/watch/handle_table.hpp"
#include "guard/windows/shadow.hpp"

namespace mpimedic::guard {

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

inline bool nothing_is_due() { return !orphans::any() && !Shadow::any(); }

namespace detail {

// Predefined datatypes, as calls have passed them.
inline constinit std::array<std::atomic<Word>, 64> plain_types{};

inline std::atomic<Word>& plain_type(Word type) { return plain_types[watch::home_in(plain_types, type)]; }

bool learn_if_plain(Word type);
bool is_derived_on_host(Word pointer, std::int64_t count, Word type);
bool look_at_known_driver();
bool look_for_gpu();

}  // namespace detail

// Whether a driver is loaded. It notes the use of a GPU on the way.
[[gnu::always_inline]] inline bool may_have_gpu_memory() {
  return !device::surely_absent() && (activity::has_used_gpu() || detail::look_for_gpu());
}

// The same, without looking for a new driver.
[[gnu::always_inline]] inline bool has_known_driver() {
  return !device::surely_absent() && (activity::has_used_gpu() || detail::look_at_known_driver());
}

// These need a loaded driver. False says nothing.

// On any ABI.
inline bool may_be_in_place(Word pointer) { return pointer == -1 || pointer == 1; }

[[gnu::always_inline]] inline bool is_on_host(Word pointer) {
  return device::surely_host(pointer) || pointer == 0 || may_be_in_place(pointer) ||
         device::driver_says_host(pointer);
}

template <const Call& call, std::size_t index>
[[gnu::always_inline]] inline bool buffer_is_on_host(const Word* arguments) {
  constexpr Buffer buffer = call.buffer_slots[index];
  const Word pointer = arguments[buffer.pointer];
  const Word type = arguments[buffer.type];
  // The root's own block need not exist either.
  if constexpr (buffer.in_place == InPlace::skips_own_block) {
    if (may_be_in_place(arguments[call.buffer_slots[1 - index].pointer])) return false;
  }
  if (type != 0 && detail::plain_type(type).load(std::memory_order_relaxed) == type) [[likely]]
    return is_on_host(pointer);
  // A handle that MPI ignores may by now be another thread's, which can free its plan.
  if constexpr (buffer.shape == Shape::single && buffer.count != none && buffer.ranks == Ranks::all) {
    const Word count =
        buffer.wide_count ? arguments[buffer.count] : static_cast<int>(arguments[buffer.count]);
    if (count > 0 && !may_be_in_place(pointer) && detail::is_derived_on_host(pointer, count, type))
      return true;
  }
  return detail::learn_if_plain(type) && is_on_host(pointer);
}

template <const Call& call, class... Words>
[[gnu::always_inline]] inline bool needs_nothing(Words... words) {
  constexpr Shortcut shortcut = shortcut_for(call);
  // Only a buffer is worth looking for a new driver.
  const bool has_driver = call.buffer_count > 0 ? may_have_gpu_memory() : has_known_driver();
  if (!has_driver) return !requests::any() && !orphans::any();
  if constexpr (shortcut == Shortcut::buffers_are_on_host) {
    const std::array<Word, sizeof...(words)> arguments{words...};
    const auto all_on_host = [&]<std::size_t... i>(std::index_sequence<i...>) {
      return (buffer_is_on_host<call, i>(arguments.data()) && ...);
    };
    return nothing_is_due() && all_on_host(std::make_index_sequence<call.buffer_count>());
  } else {
    return shortcut != Shortcut::never && nothing_is_due() &&
           (shortcut == Shortcut::always || !requests::any());
  }
}

}  // namespace mpimedic::guard
