// The lines that a rank writes. The guard and `exec` write them, and `mpimedic run` reads them.
//
// Under `run`, which gives every job a random id:
//     mpimedic@ID EVENT rank=N sum=XXXX KEY=VALUE ... | TEXT
// On its own the guard writes only what a person needs:
//     mpimedic: rank N: TEXT
//
// record/events.hpp has the events and their keys, and record/codec.hpp the form of values.
//
// A launcher may cut a line and put other output in between. The sum, of the rest of the line, shows that.
//
// A line is one write of at most `max_line` bytes. TEXT holds no control characters and does not repeat the
// rank, so that equal texts fold. Readers skip unknown events.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "record/codec.hpp"

namespace mpimedic::record {

inline constexpr std::string_view marker = "mpimedic@";
inline constexpr std::string_view text_separator = " | ";
inline constexpr std::size_t max_line = 2048;

// As a writer puts it after the rank, for `fill_in_sum`.
inline constexpr std::string_view blank_sum = " sum=????";
inline constexpr std::string_view sum_key = blank_sum.substr(0, blank_sum.find('?'));

constexpr std::array<char, 4> sum_of(std::string_view bytes) {
  std::uint32_t sum = 0;
  for (const char byte : bytes) sum = (sum * 257 + static_cast<unsigned char>(byte)) % 65521;
  std::array<char, 4> digits{};
  for (char& digit : digits) digit = "0123456789abcdef"[sum % 16], sum /= 16;
  return digits;
}

// The line is complete but for its newline.
inline void fill_in_sum(std::span<char> line) {
  const std::string_view text(line.data(), line.size());
  if (const std::size_t at = text.find(blank_sum); at != std::string_view::npos)
    std::ranges::copy(sum_of(text.substr(at + blank_sum.size())), &line[at + sum_key.size()]);
}

inline bool has_wrong_sum(std::string_view line) {
  const std::size_t at = line.substr(0, line.find(text_separator)).find(sum_key);
  if (at == std::string_view::npos) return false;
  const std::array<char, 4> sum = sum_of(line.substr(std::min(at + blank_sum.size(), line.size())));
  return !line.substr(at + sum_key.size()).starts_with(std::string_view(sum.data(), sum.size()));
}

// Without `run`, a stalled rank writes its `wait` record under this id, for `explain`.
inline constexpr const char* log_id = "log";
// The id of MPI_COMM_WORLD in a `wait` record. 0 is a communicator that the guard does not know.
inline constexpr std::uint32_t world_id = 1;
// A wildcard source or tag there.
inline constexpr int any = -1;

// The call in an `abort` record of a process that exits outside MPI, without MPI_Finalize.
inline constexpr const char* plain_exit = "exit";

// With no option, a rank says where it is once it has waited for so long, and `run` shows a proven deadlock.
inline constexpr std::int64_t long_wait_ms = 60'000;

// Sooner than this after its last progress, a rank's SIGTERM more probably comes from a launcher that is
// cleaning up after another rank.
inline constexpr std::int64_t notable_wait_ms = 3000;

// The exit status of a job that --kill-on-hang has ended, as timeout(1) has it.
inline constexpr int hang_status = 124;

// The keys that say which launch a record belongs to. A keeper does not know.
struct LaunchId {
  std::optional<std::uint64_t> launch{};  // a number that the ranks of one launch share; 0 before MPI starts
  std::optional<bool> child{};            // in a program that a rank has started
  MPIMEDIC_FIELDS(launch, child)

  static LaunchId of(std::uint64_t launch, bool is_child) {
    return {launch, is_child ? std::optional(true) : std::nullopt};
  }
};

// Empty for an event that has none.
template <class Event>
std::string_view text_of(const Event& event) {
  if constexpr (requires { event.text; }) return event.text;
  return {};
}

// A whole line, with its newline. No allocation, and safe in a signal handler.
class OutputLine {
 public:
  template <class Event>
  OutputLine(std::string_view id, int rank, const LaunchId& launch, const Event& event) {
    for (const std::string_view part : {marker, id, std::string_view(" "), Event::event_name})
      line_.append(part);
    write_field(line_, "rank", rank);
    line_.append(blank_sum);
    write_fields(line_, event);
    write_fields(line_, launch);
    line_.append(text_separator);
    finish(text_of(event));
  }

  // For people. A negative rank is left out.
  OutputLine(int rank, std::string_view text) {
    line_.append("mpimedic: ");
    if (rank >= 0) {
      line_.append("rank ");
      write_value(line_, rank);
      line_.append(": ");
    }
    finish(text);
  }

  std::string_view view() const { return line_.view(); }

 private:
  void finish(std::string_view text) {
    line_.append(text);
    line_.cut_to(max_line - 1);
    std::ranges::replace_if(
        line_.bytes(), [](unsigned char byte) { return byte < ' '; }, ' ');
    fill_in_sum(line_.bytes());
    line_.append("\n");
  }

  FixedText<max_line> line_;
};

namespace cause {
inline constexpr std::string_view strict = "gpu-buffer-strict";
inline constexpr std::string_view unsupported = "guard-unsupported-call";
inline constexpr std::string_view driver = "gpu-driver-error";
inline constexpr std::string_view gpu_memory_fault = "gpu-memory-fault";
inline constexpr std::string_view no_memory = "guard-out-of-memory";
inline constexpr std::string_view usage = "mpi-usage-error";
inline constexpr std::string_view launcher_mismatch = "launcher-mismatch";
inline constexpr std::string_view mixed_libraries = "mixed-mpi-libraries";
inline constexpr std::string_view gpu_unsynchronised = "gpu-unsynchronised";
inline constexpr std::string_view buffer_in_use = "buffer-in-use";
}  // namespace cause

}  // namespace mpimedic::record
