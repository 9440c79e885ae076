// Notices that the process has loaded another library.
//
// Asking the loader takes a lock and 30 ns, a tenth of a small message. But the loader appends to a public
// list, so "the last entry still has no successor" answers in one load. That entry, the anchor, must never
// be freed. Holding one of the program's own plugins would defeat its dlclose, so only a library loaded at
// start-up or by MPI can be the anchor. When the program has loaded more, a bookmark takes its place: one of
// glibc's small libraries that hardly any program uses.
#pragma once

#include <link.h>

#include <atomic>
#include <cstdint>

namespace mpimedic::device {

using LoaderMark = const link_map*;

namespace detail {
inline constinit std::atomic<LoaderMark> anchor{nullptr};
}

inline bool nothing_loaded_since_anchor() {
  const LoaderMark anchor = detail::anchor.load(std::memory_order_relaxed);
  return anchor != nullptr && __atomic_load_n(&anchor->l_next, __ATOMIC_RELAXED) == nullptr;
}

inline void set_anchor(LoaderMark mark) { detail::anchor.store(mark, std::memory_order_relaxed); }

// Grows with every library loaded.
std::uint64_t libraries_ever_loaded();

LoaderMark last_library();

// The last library, kept loaded for good, if it came at start-up or after `mark`. Else null.
LoaderMark hold_last_library(LoaderMark mark);

// Call it whenever the loader had to be asked. After enough of that, it loads and gives a bookmark. Else
// null.
LoaderMark bookmark_if_due();

}  // namespace mpimedic::device
