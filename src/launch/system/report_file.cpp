#include "launch/system/report_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "launch/system/failure.hpp"
#include "launch/system/text.hpp"

namespace mpimedic::launch {
namespace {

namespace fs = std::filesystem;

// The number, if the path is /dev/fd/N or another name for it.
std::optional<int> own_descriptor(const fs::path& path) {
  std::error_code ignored;
  if (!fs::equivalent(path.parent_path(), "/proc/self/fd", ignored)) return std::nullopt;
  return parse_number<int>(path.filename().native());
}

// Unlike fs::canonical, this follows a link to a file that is not there yet, and stops at a descriptor.
fs::path after_links(fs::path path) {
  constexpr int most_links = 40;
  std::error_code error;
  for (int links = 0; links < most_links && !own_descriptor(path); ++links) {
    const fs::path target = fs::read_symlink(path, error);
    if (error) break;
    path = path.parent_path() / target;
  }
  return path;
}

}  // namespace

ReportFile::ReportFile(std::string path) : path_(std::move(path)), target_(after_links(path_)) {
  // Opening it anew would give a second offset, and the report would overwrite the job's output.
  if (const std::optional<int> fd = own_descriptor(target_)) {
    stream_ = Descriptor(fcntl(*fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
    if (!stream_ || (fcntl(*fd, F_GETFL) & O_ACCMODE) == O_RDONLY) fail(EBADF);
    return;
  }

  struct stat status {};
  const bool exists = stat(target_.c_str(), &status) == 0;
  if (exists ? access(target_.c_str(), W_OK) != 0 : errno != ENOENT) fail(errno);
  if (exists && !S_ISREG(status.st_mode)) {
    stream_ = Descriptor(open(target_.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY));
    if (!stream_) fail(errno);
    return;
  }
  std::string trial;
  create_temporary(trial);
  unlink(trial.c_str());
}

void ReportFile::write(std::string_view text) {
  if (stream_) {
    const Descriptor stream = std::move(stream_);
    if (!write_all(stream.get(), text)) fail(errno);
    return;
  }
  std::string temporary;
  const Descriptor file = create_temporary(temporary);
  if (!write_all(file.get(), text) || fsync(file.get()) != 0 ||
      std::rename(temporary.c_str(), target_.c_str()) != 0) {
    const int error = errno;
    unlink(temporary.c_str());
    fail(error);
  }
}

Descriptor ReportFile::create_temporary(std::string& name) const {
  name = fs::path(target_).parent_path() / ".mpimedic-report-XXXXXX";
  Descriptor file(mkostemp(name.data(), O_CLOEXEC));
  if (!file) fail(errno);
  return file;
}

void ReportFile::fail(int error) const {
  throw Failure(
      fmt::format("cannot write the report '{}': {}; name a file in a directory that you can write to", path_,
                  std::strerror(error)));
}

}  // namespace mpimedic::launch
