// Allocations that fail under `ulimit -v` or `ulimit -d`. All of this is safe in a signal handler.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include "guard/process/output.hpp"

namespace mpimedic::guard::fatal {

// The lower of the two. It is 0 if there is none.
event::MemoryLimit memory_limit();

namespace detail {
// A later allocation of this size may be the program's second try.
inline constinit std::atomic<std::size_t> second_try_from{SIZE_MAX};
void note_notable_allocation(std::size_t bytes, bool has_succeeded);
}  // namespace detail

inline void note_allocation(std::size_t bytes, bool has_succeeded) {
  if (!has_succeeded || bytes >= detail::second_try_from.load(std::memory_order_relaxed)) [[unlikely]]
    detail::note_notable_allocation(bytes, has_succeeded);
}

// The last one, if it was recent. With a fault's address, only if that could lie in the missing block.
void report_failed_allocation(std::optional<std::uintptr_t> fault);

}  // namespace mpimedic::guard::fatal
