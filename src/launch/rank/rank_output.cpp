#include "launch/rank/rank_output.hpp"

#include <poll.h>
#include <sys/stat.h>

#include "launch/system/failure.hpp"
#include "launch/system/posix.hpp"
#include "launch/system/text.hpp"
#include "record/settings.hpp"
#include "record/writing.hpp"

namespace mpimedic::launch {

std::optional<int> rank_from_launcher() {
  for (const char* name : record::variable::rank) {
    if (const std::optional<int> rank = parse_number<int>(environment_value(name))) return rank;
  }
  return std::nullopt;
}

bool is_under_run() { return !environment_value(record::variable::run_id).empty(); }

void write_lines(std::string_view lines) { write_all(STDERR_FILENO, lines); }

void write_last_words(std::string_view lines) {
  // With its signals blocked, nothing could end a process that waits for a reader who has stopped reading.
  constexpr int patience_ms = 800;
  pollfd writable{STDERR_FILENO, POLLOUT, 0};
  if (poll(&writable, 1, patience_ms) > 0 && write_all(STDERR_FILENO, lines))
    record::wait_until_read(STDERR_FILENO);
}

}  // namespace mpimedic::launch
