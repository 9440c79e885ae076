// What keeps calls from going straight to MPI. It is all in one word, so that a wrapper needs one load.
#pragma once

#include <atomic>
#include <cstdint>

namespace mpimedic::guard::duties {

// Bits of that word.
using Mask = std::uint64_t;

// Flags.
inline constexpr Mask numbering = 0x1;
inline constexpr Mask tracked_requests = 0x2;
// Counts.
inline constexpr Mask shadows = 0xffff'fffc;
inline constexpr Mask orphans = 0xffff'ffff'0000'0000;

// Data that a call may have to bring to the GPU before it returns.
inline constexpr Mask deliveries = shadows | orphans;

namespace detail {
inline constinit std::atomic<Mask> word{0};
}

inline bool any(Mask mask) { return (detail::word.load() & mask) != 0; }

// Threads must not race over one flag.
inline void set(Mask flag, bool on) {
  if (any(flag) != on) detail::word ^= flag;
}

inline void add_one(Mask count) { detail::word += count & -count; }
inline void remove_one(Mask count) { detail::word -= count & -count; }

}  // namespace mpimedic::guard::duties
