#include "guard/fatal/memory_limit.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <cinttypes>

#include "guard/fatal/last_output.hpp"
#include "record/writing.hpp"

namespace mpimedic::guard::fatal {
namespace {

// No machine has that much, so the size itself is wrong, as after a negative count.
constexpr std::size_t absurd_bytes = std::size_t{1} << 46;
constexpr std::int64_t longest_memory_ns = 60'000'000'000;

constinit std::atomic<std::size_t> failed_bytes{0};
constinit std::atomic<std::int64_t> failed_at_ns{0};
constinit std::atomic<std::uint64_t> failed_at_call{0};
constinit std::atomic<bool> was_tried_again{false};

}  // namespace

event::MemoryLimit memory_limit() {
  rlimit addresses{RLIM_INFINITY, RLIM_INFINITY};
  rlimit data = addresses;
  getrlimit(RLIMIT_AS, &addresses);
  getrlimit(RLIMIT_DATA, &data);
  const rlim_t lower = std::min(addresses.rlim_cur, data.rlim_cur);
  return {.limit = lower != RLIM_INFINITY ? lower : 0, .of_data = data.rlim_cur < addresses.rlim_cur};
}

void detail::note_notable_allocation(std::size_t bytes, bool has_succeeded) {
  if (has_succeeded) {
    was_tried_again = true;
    second_try_from = SIZE_MAX;
  } else if (bytes > 0) {
    // What the program needs to print its message is no second try.
    constexpr std::size_t small = 1 << 20;
    failed_bytes = bytes < absurd_bytes ? bytes : 0;
    failed_at_ns = record::epoch_ns();
    failed_at_call = calls_so_far();
    was_tried_again = false;
    second_try_from = std::max(bytes / 8, small);
  }
}

void report_failed_allocation(std::optional<std::uintptr_t> fault) {
  constexpr std::size_t null_pages = 64 << 10;
  const std::size_t bytes = failed_bytes;
  const event::MemoryLimit limit = memory_limit();
  if (bytes == 0 || limit.limit == 0 || record::epoch_ns() - failed_at_ns > longest_memory_ns ||
      fault.value_or(0) >= bytes + null_pages)
    return;
  const std::uint64_t calls = calls_so_far();
  write_record(event::NoMemory{.bytes = bytes,
                               .time = static_cast<std::uint64_t>(failed_at_ns.load()),
                               .calls = calls - std::min(calls, failed_at_call.load()),
                               .tried_again = was_tried_again,
                               .memory = limit,
                               .text = Line("an allocation of %zu bytes has failed under ulimit -%c %" PRIu64,
                                            bytes, limit.of_data ? 'd' : 'v', limit.limit >> 10)});
}

}  // namespace mpimedic::guard::fatal
