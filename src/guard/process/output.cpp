#include "guard/process/output.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <ctime>

#include "guard/process/launch_key.hpp"
#include "record/format.hpp"
#include "record/settings.hpp"
#include "record/writing.hpp"

namespace mpimedic::guard {
namespace {

constexpr int unknown_rank = -1;
constinit std::atomic<int> world_rank{unknown_rank};

constinit std::atomic<int> kept_descriptor{-1};
struct stat kept_file {};

// -1 where standard error leads there anyway, and where the keeper is out of reach, as on another node.
int open_keeper_stream() {
  const char* text = std::getenv(record::variable::keeper_stream);
  if (text == nullptr) return -1;
  char* rest = nullptr;
  const Line path("/proc/%ld/fd/2", std::strtol(text, &rest, 10));
  const dev_t device = std::strtoull(rest, &rest, 10);
  const ino_t inode = std::strtoull(rest, &rest, 10);
  const auto is_that = [&](const struct stat& file) { return file.st_dev == device && file.st_ino == inode; };
  struct stat file {};
  if ((fstat(STDERR_FILENO, &file) == 0 && is_that(file)) || stat(path.c_str(), &file) != 0 || !is_that(file))
    return -1;
  // The opening must not wait for a reader, but the writes must.
  const int stream = open(path.c_str(), O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
  if (stream >= 0) fcntl(stream, F_SETFL, 0);
  return stream;
}

}  // namespace

Line::Line(const char* format, ...) {
  std::va_list values;
  va_start(values, format);
  std::vsnprintf(text_.data(), text_.size(), format, values);
  va_end(values);
}

void keep_way_to_run() {
  // Well above the numbers that programs choose for themselves.
  constexpr int lowest = 200;
  if (kept_descriptor >= 0 || std::getenv(record::variable::run_id) == nullptr) return;
  const int keepers = open_keeper_stream();
  const int stream = keepers >= 0 ? keepers : STDERR_FILENO;
  if (fstat(stream, &kept_file) == 0) kept_descriptor = fcntl(stream, F_DUPFD_CLOEXEC, lowest);
  if (keepers >= 0) close(keepers);
  // The launcher would wait for a daemon that holds it.
  pthread_atfork(nullptr, nullptr, [] {
    if (record_descriptor() != STDERR_FILENO) close(kept_descriptor.exchange(-1));
  });
}

// The program may have closed it, and the number may now be that of its data.
int record_descriptor() {
  const int kept = kept_descriptor;
  struct stat now {};
  const bool intact =
      kept >= 0 && fstat(kept, &now) == 0 && now.st_dev == kept_file.st_dev && now.st_ino == kept_file.st_ino;
  return intact ? kept : STDERR_FILENO;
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

void write_line(const record::OutputLine& line) {
  const int saved_errno = errno;
  const int file = open_record_file();
  record::write_unnoticed(file >= 0 ? file : record_descriptor(), line.view().data(), line.view().size());
  if (file >= 0) close(file);
  errno = saved_errno;
}

void wait_until_output_is_read() { record::wait_until_read(record_descriptor()); }

}  // namespace mpimedic::guard
