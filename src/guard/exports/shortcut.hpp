// Which calls may go straight to MPI although a GPU driver is, or may be, in the process.
#pragma once

#include <array>
#include <atomic>
#include <span>

#include "device/device.hpp"
#include "device/host_memory.hpp"
#include "guard/process/activity.hpp"
#include "guard/requests/orphans.hpp"
#include "guard/requests/registry.hpp"
#include "guard/watch/handle_table.hpp"
#include "guard/windows/shadow.hpp"

namespace mpimedic::guard {

// What a row of the table allows, worked out as its wrapper is compiled.
struct Shortcut {
  enum class When : std::uint8_t { never, always, no_request_is_tracked, buffers_are_on_host };
  struct Positions {
    Index pointer = none, type = none;
  };

  When when = When::never;
  std::array<Positions, max_buffers> buffers{};
  std::size_t buffer_count = 0;
};

// With a predefined datatype, a buffer of one block lies where its pointer does.
template <class... Buffers>
constexpr Shortcut shortcut_for(Kind kind, Buffers... buffers) {
  using enum Shortcut::When;
  switch (kind) {
    case Kind::blocking:
    case Kind::nonblocking:
    case Kind::persistent:
      if (((buffers.shape != Shape::single) || ...)) return {};
      return {
          buffers_are_on_host, {Shortcut::Positions{buffers.pointer, buffers.type}...}, sizeof...(buffers)};
    case Kind::completion:
    case Kind::start:
    case Kind::request_free: return {no_request_is_tracked};
    case Kind::synchronising:
    case Kind::probe: return {always};
    default: return {};
  }
}

inline bool nothing_is_due() { return !orphans::any() && !Shadow::any(); }

namespace detail {

// Predefined datatypes that `judge` has seen, once there is no more GPU use to note.
inline constinit std::array<std::atomic<Word>, 64> plain_types{};

inline std::atomic<Word>& plain_type(Word type) { return plain_types[watch::home_in(plain_types, type)]; }

// The first three are null and each ABI's MPI_IN_PLACE.
inline bool is_evidently_host(Word buffer) {
  return (buffer >= -1 && buffer <= 1) || device::surely_host(buffer);
}

[[gnu::always_inline]] inline bool is_plain_host_buffer(Word buffer, Word type) {
  return type != 0 && plain_type(type).load(std::memory_order_relaxed) == type &&
         (is_evidently_host(buffer) || device::driver_says_host(buffer));
}

}  // namespace detail

// For a program that is known to use a GPU. False says nothing.
template <Shortcut shortcut, class... Words>
[[gnu::always_inline]] inline bool needs_nothing(Words... words) {
  if constexpr (shortcut.when == Shortcut::When::buffers_are_on_host) {
    const std::array<Word, sizeof...(words)> arguments{words...};
    const auto on_host = [&]<std::size_t... i>(std::index_sequence<i...>) {
      return (detail::is_plain_host_buffer(arguments[shortcut.buffers[i].pointer],
                                           arguments[shortcut.buffers[i].type]) &&
              ...);
    };
    return nothing_is_due() && on_host(std::make_index_sequence<shortcut.buffer_count>());
  } else {
    return shortcut.when != Shortcut::When::never && activity::has_used_gpu() && nothing_is_due() &&
           (shortcut.when == Shortcut::When::always || !requests::any());
  }
}

enum class Verdict : std::uint8_t { serve, pass, pass_then_look };

// The same for any program, and a call that has a shortcut. It notes the use of a GPU on the way. But where
// the call only sends, and its buffers tell by themselves, that is left to `look_for_gpu_use`, for when the
// message is on its way.
Verdict judge(const Call& call, const Shortcut& shortcut, std::span<const Word> arguments);
void look_for_gpu_use();

// Notes the use of a GPU on the way.
inline bool is_surely_on_host(Word buffer) {
  if (device::surely_absent()) return true;
  activity::check_thread_for_gpu_use();
  return device::surely_host(buffer) || !device::driver_loaded() || device::driver_says_host(buffer);
}

}  // namespace mpimedic::guard
