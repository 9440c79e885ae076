#include "suite/files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cstring>

#include "launch/system/failure.hpp"
#include "suite/modes/mode.hpp"

namespace mpimedic::suite {
namespace {

namespace fs = std::filesystem;

constexpr const char* marker_file = ".mpimedic-test";

[[noreturn]] void cannot_write(const fs::path& path, int error) {
  throw launch::Failure(fmt::format("cannot write '{}': {}; name another folder with --output", path.native(),
                                    std::strerror(error)));
}

}  // namespace

void make_private_folder(const fs::path& path) {
  std::error_code error;
  if (fs::is_directory(path, error)) return;
  fs::create_directories(path.parent_path(), error);
  if (mkdir(path.c_str(), S_IRWXU) != 0) cannot_write(path, errno);
}

void write_private_file(const fs::path& path, std::string_view bytes) {
  std::string temporary = path.native() + ".XXXXXX";
  const launch::Descriptor file(mkostemp(temporary.data(), O_CLOEXEC));
  if (!file) cannot_write(path, errno);
  if (launch::write_all(file.get(), bytes) && rename(temporary.c_str(), path.c_str()) == 0) return;
  const int error = errno;
  unlink(temporary.c_str());
  cannot_write(path, error);
}

void make_tree_private(const fs::path& path) {
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(path, ignored)) {
    if (entry.is_symlink(ignored)) continue;
    fs::permissions(entry, fs::perms::group_all | fs::perms::others_all, fs::perm_options::remove, ignored);
  }
}

OutputFolder::OutputFolder(const fs::path& path) : path_(fs::weakly_canonical(fs::absolute(path))) {
  if (!path_.has_filename()) path_ = path_.parent_path();
  // CMake reads these as separators, in some place or other.
  if (path_.native().find_first_of("\n;\\") != std::string::npos) {
    throw launch::Failure(
        fmt::format("ctest cannot work in '{}', which holds a semicolon, a backslash or a newline; name "
                    "another folder with "
                    "--output",
                    path_.native()));
  }
  make_private_folder(path_);
  const fs::path marker = path_ / marker_file;
  if (!fs::exists(marker) && !fs::is_empty(path_)) {
    throw launch::Failure(
        fmt::format("'{}' holds files that are not mpimedic's; name a new or empty folder with --output",
                    path_.native()));
  }
  lock_ = launch::Descriptor(open(marker.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (!lock_) cannot_write(marker, errno);
  // Some cluster file systems have no locks at all.
  if (flock(lock_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw launch::Failure(fmt::format(
        "another `mpimedic test` is writing to '{}'; name another folder with --output", path_.native()));
  }
  for (const std::string_view mode : mode_names) fs::remove_all(path_ / mode);
  for (const char* file : {json, page}) fs::remove(path_ / file);
}

}  // namespace mpimedic::suite
