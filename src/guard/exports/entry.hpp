// The way into the guard's general path, and the definitions behind the exported names.
#pragma once

#include <array>

#include "guard/table/invocation.hpp"
#include "record/lazy_symbol.hpp"

namespace mpimedic::guard {

using Arguments = std::array<Word, max_parameters>;

namespace detail {

inline constinit std::array<std::array<record::LazySymbol, 2>, call_count> definitions{};

inline record::LazySymbol& definition_of(CallId call, Entry entry) {
  return definitions[static_cast<std::size_t>(call)][static_cast<std::size_t>(entry)];
}

}  // namespace detail

// Null until a call of that name has been through `enter`, and if there is none.
inline void* next_if_known(CallId call, Entry entry) {
  return detail::definition_of(call, entry).if_resolved();
}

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

}  // namespace mpimedic::guard
