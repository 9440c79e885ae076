#include "guard/process/output.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <ctime>

#include "guard/process/keeper.hpp"
#include "guard/process/launch_key.hpp"
#include "record/format.hpp"
#include "record/settings.hpp"
#include "record/writing.hpp"

namespace mpimedic::guard {
namespace {

constexpr int unknown_rank = -1;
constinit std::atomic<int> world_rank{unknown_rank};
[[gnu::tls_model("initial-exec")]] constinit thread_local const record::KeeperSocket* inspector_of_thread =
    nullptr;

void write_to(int descriptor, const record::OutputLine& line) {
  record::write_unnoticed(descriptor, line.view().data(), line.view().size());
}

bool has_record_file() { return !record::environment_value(record::variable::record_file).empty(); }

void write_for_run(const record::OutputLine& line, std::string_view body) {
  if (send_to_keeper(line.view())) return;
  if (record::standard_error_leads_to_run()) return write_to(STDERR_FILENO, line);
  if (const auto text = record::line_for_people(own_rank(), body)) write_to(STDERR_FILENO, *text);
}

}  // namespace

Line::Line(const char* format, ...) {
  std::va_list values;
  va_start(values, format);
  std::vsnprintf(text_.data(), text_.size(), format, values);
  va_end(values);
}

// One for each host, since NFS loses appends that come from two.
int open_record_file() {
  const char* start = std::getenv(record::variable::record_file);
  utsname system{};
  if (start == nullptr || *start == '\0' || uname(&system) != 0) return -1;
  return open(Line("%s.%s", start, system.nodename).c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC,
              S_IRUSR | S_IWUSR);
}

void set_rank(int rank) { world_rank = rank; }

int own_rank() {
  if (world_rank != unknown_rank) return world_rank;
  for (const char* variable : record::variable::rank) {
    if (const char* value = std::getenv(variable)) return static_cast<int>(std::strtol(value, nullptr, 10));
  }
  return unknown_rank;
}

record::LaunchId own_launch() { return record::LaunchId::of(launch_key(), is_child_of_rank()); }

const char* run_id() {
  const char* id = std::getenv(record::variable::run_id);
  return id != nullptr && *id != '\0' ? id : nullptr;
}

AnswerToInspector::AnswerToInspector(const record::KeeperSocket& inspector) {
  inspector_of_thread = &inspector;
}
AnswerToInspector::~AnswerToInspector() { inspector_of_thread = nullptr; }

void write_line(const record::OutputLine& line) {
  const int saved_errno = errno;
  if (inspector_of_thread != nullptr) {
    inspector_of_thread->send(line.view());
  } else if (const int file = open_record_file(); file >= 0) {
    write_to(file, line);
    close(file);
  } else if (const std::optional<std::string_view> body = record::body_for_run(line.view())) {
    write_for_run(line, *body);
  } else {
    write_to(STDERR_FILENO, line);
  }
  errno = saved_errno;
}

bool wait_until_run_has_records() {
  return run_id() != nullptr && (has_record_file() || record::reaches_run(await_delivery()));
}

void wait_until_output_is_read() {
  wait_until_run_has_records();
  record::wait_until_read(STDERR_FILENO);
}

}  // namespace mpimedic::guard
