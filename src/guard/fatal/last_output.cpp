#include "guard/fatal/last_output.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <utility>

#include "guard/ledger/thread_calls.hpp"
#include "guard/process/output.hpp"
#include "record/failure_words.hpp"
#include "record/writing.hpp"

namespace mpimedic::guard::fatal {
namespace {

constexpr std::size_t kept_bytes = 8192;
constexpr std::size_t most_lines = 40;
constexpr std::size_t longest_line = 400;
// Older lines are no reason for anything.
constexpr std::uint64_t most_calls_since = 8;

// When the bytes from `start` on were written.
struct Stamp {
  std::uint64_t start = 0;
  std::int64_t time_ns = 0;  // 0 if unknown
  std::uint64_t calls = 0;
};

// Both arrays wrap around.
struct Tail {
  std::array<char, kept_bytes> bytes{};
  std::uint64_t size = 0;
  std::array<Stamp, 64> stamps{};
  std::uint64_t stamp_count = 0;
  int descriptor = 0;

  char at(std::uint64_t position) const { return bytes[position % kept_bytes]; }
  const Stamp& stamp(std::uint64_t index) const { return stamps[index % stamps.size()]; }

  // No earlier than `first`.
  std::uint64_t start_of_last_lines(std::uint64_t first) const {
    std::uint64_t start = size;
    for (std::size_t lines = 0; start > first; --start) {
      if (at(start - 1) == '\n' && start < size && at(start) != '\n' && ++lines == most_lines) break;
    }
    return start;
  }

  void append(std::string_view text) {
    if (text.size() > kept_bytes) {
      size += text.size() - kept_bytes;
      text.remove_prefix(text.size() - kept_bytes);
    }
    const std::size_t offset = size % kept_bytes;
    const std::size_t before_wrap = text.copy(&bytes[offset], kept_bytes - offset);
    text.copy(bytes.data(), kept_bytes, before_wrap);
    size += text.size();
  }
};

constinit Tail tail;
constinit std::atomic_flag is_in_use = ATOMIC_FLAG_INIT;
constinit std::atomic<std::uint64_t> bytes_noted{0};
constinit std::atomic<bool> flushing{false};
constinit std::atomic<std::int64_t> final_calls{-1}, muted_at_call{-1};

bool is_muted() {
  const std::int64_t call = muted_at_call.load(std::memory_order_relaxed);
  return call >= 0 && std::cmp_equal(call, calls_so_far());
}

bool is_inside_mpi() { return ledger::own_call_if_any() != nullptr && ledger::own_call_if_any()->inside(); }

// Calls visit(text, stamp) for the recent lines that are not empty, the oldest first.
template <class Visit>
void for_each_recent_line(const Visit& visit) {
  // The writer may be the code that a signal has interrupted.
  for (int waited = 0; is_in_use.test_and_set(std::memory_order_acquire); ++waited) {
    if (waited == 20) return;
    poll(nullptr, 0, 1);
  }
  const std::uint64_t calls = calls_so_far();
  std::uint64_t stamp = tail.stamp_count - std::min<std::uint64_t>(tail.stamp_count, tail.stamps.size());
  const std::uint64_t first =
      std::max(tail.size - std::min<std::uint64_t>(tail.size, kept_bytes), tail.stamp(stamp).start);
  std::array<char, longest_line> line{};
  std::size_t length = 0;
  bool is_escape_code = false;
  for (std::uint64_t position = tail.start_of_last_lines(first); position <= tail.size; ++position) {
    if (position < tail.size && tail.at(position) != '\n') {
      const char byte = tail.at(position);
      is_escape_code = is_escape_code || byte == '\x1b';
      if (!is_escape_code && length < line.size()) line[length++] = byte;
      if (byte > '9' && record::is_alphanumeric(byte)) is_escape_code = false;
      continue;
    }
    while (stamp + 1 < tail.stamp_count && tail.stamp(stamp + 1).start < position) ++stamp;
    if (length > 0 && calls <= tail.stamp(stamp).calls + most_calls_since)
      visit(std::string_view(line.data(), length), tail.stamp(stamp));
    length = 0;
    is_escape_code = false;
  }
  is_in_use.clear(std::memory_order_release);
}

}  // namespace

std::uint64_t calls_so_far() {
  if (const std::int64_t final = final_calls.load(std::memory_order_relaxed); final >= 0) return final;
  std::uint64_t calls = 0;
  for (const ledger::ThreadCall& thread : ledger::thread_calls()) calls += thread.calls.get();
  return calls;
}

void stop_counting_calls() {
  if (final_calls < 0) final_calls = static_cast<std::int64_t>(calls_so_far()) - (is_inside_mpi() ? 1 : 0);
}

void note_output(int descriptor, std::string_view text) {
  const bool is_inside = is_inside_mpi();
  // What is said there is MPI's.
  if (text.empty() || (is_inside && always_intercepted(ledger::own_call().call.get()->kind))) return;
  if (is_muted() || is_in_use.test_and_set(std::memory_order_acquire)) return;
  // The two streams must not run together in one line.
  if (std::exchange(tail.descriptor, descriptor) != descriptor && tail.size > 0) tail.append("\n");
  // Inside another call it may be MPI's too, so it counts as older.
  const Stamp now{tail.size,
                  flushing.load(std::memory_order_relaxed) ? 0 : record::clock_ns(CLOCK_REALTIME_COARSE),
                  calls_so_far() - (is_inside ? 1 : 0)};
  constexpr std::int64_t same_moment_ns = 50'000'000;
  const Stamp& last = tail.stamp(tail.stamp_count - 1);
  if (tail.stamp_count == 0 || now.calls != last.calls ||
      std::abs(now.time_ns - last.time_ns) > same_moment_ns)
    tail.stamps[tail.stamp_count++ % tail.stamps.size()] = now;
  tail.append(text);
  bytes_noted.store(tail.size, std::memory_order_relaxed);
  is_in_use.clear(std::memory_order_release);
}

void set_flushing(bool is_flushing) { flushing = is_flushing; }

void set_muted(bool muted) { muted_at_call = muted ? static_cast<std::int64_t>(calls_so_far()) : -1; }

std::uint64_t output_size() { return bytes_noted; }

bool output_tells_of_failure() {
  bool tells = false;
  for_each_recent_line([&](std::string_view line, const Stamp& /*stamp*/) {
    // A long traceback has lost its first line.
    tells = tells || record::tells_of_failure(line) || line.starts_with("  File \"");
  });
  return tells;
}

void report_last_output() {
  const std::uint64_t calls = calls_so_far();
  for_each_recent_line([&](std::string_view line, const Stamp& stamp) {
    const std::size_t indent = std::min(line.find_first_not_of(" \t"), line.size());
    write_record(event::LastOutput{.time = static_cast<std::uint64_t>(stamp.time_ns),
                                   .calls = calls - std::min(calls, stamp.calls),
                                   .indent = static_cast<int>(indent),
                                   .text = line.substr(indent)});
  });
}

}  // namespace mpimedic::guard::fatal
