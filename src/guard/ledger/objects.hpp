// The communicators, windows, files, datatypes and requests that the program has not freed, and where it
// makes them. Reading takes no lock.
//
// Finding the program's frame behind a Fortran binding is too slow for every call. So it is done only for a
// few objects each time that their number has grown by an eighth, and a leak is among those.
#pragma once

#include <cstdint>
#include <optional>

#include "guard/ledger/hash_table.hpp"
#include "guard/process/call_site.hpp"
#include "guard/table/invocation.hpp"

namespace mpimedic::guard::ledger {

using record::MpiObject;

struct Origin {
  const Call* maker = nullptr;
  CallSite site;
  std::uint64_t weight = 0;  // how many objects it stands for
};

namespace detail {
// Healthy programs have thousands of these.
inline constexpr std::uint64_t many_requests = 4096;
const Origin* sample_origin(MpiObject kind, const Call& maker, std::uint64_t count);
}  // namespace detail

// For a new request, when so many handles have been seen. Null for most.
inline const Origin* origin_of_request(const Call& maker, std::uint64_t handles) {
  return handles < detail::many_requests ? nullptr
                                         : detail::sample_origin(MpiObject::request, maker, handles);
}

// After a call with `at.made` has succeeded, and before a call with `at.freed`.
void note_made(const Invocation& invocation);
void note_freeing(const Invocation& invocation);

struct LiveObjects {
  std::uint64_t count = 0;
  const Origin* origin = nullptr;  // of the most, if that is known
};

LiveObjects live_objects(MpiObject kind);

// The size of a derived datatype as it was committed. Calls no MPI function.
std::optional<std::int64_t> committed_size(Handle type);

}  // namespace mpimedic::guard::ledger
