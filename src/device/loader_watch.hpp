// Notices that the process has loaded another library.
//
// Asking the loader takes a lock and 30 ns, a tenth of a small message. But the loader appends to a public
// list, so "the last entry still has no successor" answers in one load. That entry, the anchor, must never
// be freed. Holding one of the program's own plugins would defeat its dlclose, so only a library loaded at
// start-up or by MPI can be the anchor. Once the program has loaded more, the loader is asked.
#pragma once

#include <link.h>

#include <atomic>
#include <cstdint>
#include <initializer_list>
#include <string>

namespace mpimedic::device {

using LoaderMark = const link_map*;

namespace detail {
// It has a successor.
inline constinit link_map no_anchor{
    .l_addr = 0, .l_name = nullptr, .l_ld = nullptr, .l_next = &no_anchor, .l_prev = nullptr};
inline constinit std::atomic<LoaderMark> anchor{&no_anchor};
}  // namespace detail

inline bool nothing_loaded_since_anchor() {
  const LoaderMark anchor = detail::anchor.load(std::memory_order_relaxed);
  return __atomic_load_n(&anchor->l_next, __ATOMIC_RELAXED) == nullptr;
}

inline void set_anchor(LoaderMark mark) { detail::anchor.store(mark, std::memory_order_relaxed); }

// Unlike dlopen, the next four neither wait for another thread's constructors nor clear `dlerror`.

// Grows with every library loaded.
std::uint64_t libraries_ever_loaded();

// Whether the path of any loaded object holds one of these.
bool has_library(std::initializer_list<const char*> names);

// Of the first whose file name begins so, or empty.
std::string path_of_library(const char* stem);

LoaderMark last_library();

// The last library, kept loaded for good, if it came at start-up or after `mark`. Else null.
LoaderMark hold_last_library(LoaderMark mark);

}  // namespace mpimedic::device
