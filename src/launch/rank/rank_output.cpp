#include "launch/rank/rank_output.hpp"

#include <poll.h>
#include <sys/stat.h>

#include "launch/system/failure.hpp"
#include "launch/system/posix.hpp"
#include "launch/system/text.hpp"
#include "record/keeper_socket.hpp"
#include "record/writing.hpp"

namespace mpimedic::launch {

std::optional<int> rank_from_launcher() {
  for (const char* name : record::variable::rank) {
    if (const std::optional<int> rank = parse_number<int>(environment_value(name))) return rank;
  }
  return std::nullopt;
}

bool is_under_run() { return !environment_value(record::variable::run_id).empty(); }

void write_line(std::string_view line) {
  const std::optional<std::string_view> body = record::body_for_run(line);
  if (body && record::KeeperSocket::inherited().send(line)) return;
  if (!body || record::standard_error_leads_to_run()) {
    write_all(STDERR_FILENO, line);
  } else if (const auto text = record::line_for_people(rank_from_launcher().value_or(-1), *body)) {
    write_all(STDERR_FILENO, text->view());
  }
}

bool wait_until_run_has_records() {
  return is_under_run() && record::reaches_run(record::KeeperSocket::inherited().await_delivery());
}

void write_last_words(std::string_view lines) {
  // With its signals blocked, nothing could end a process that waits for a reader who has stopped reading.
  constexpr int patience_ms = 800;
  pollfd writable{STDERR_FILENO, POLLOUT, 0};
  if (poll(&writable, 1, patience_ms) > 0 && write_all(STDERR_FILENO, lines))
    record::wait_until_read(STDERR_FILENO);
}

}  // namespace mpimedic::launch
