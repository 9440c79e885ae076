// A directory for the probe's files, which only its owner can enter.
#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <string>

#include "launch/system/posix.hpp"

namespace mpimedic::check {

// Removes it. Both `check` and the first rank of each node do, since neither may see the other's file system.
class ScratchRemover {
 public:
  explicit ScratchRemover(std::string path) : path_(std::move(path)) {}
  ScratchRemover(const ScratchRemover&) = delete;
  ScratchRemover& operator=(const ScratchRemover&) = delete;
  ~ScratchRemover() {
    std::error_code ignored;
    if (is_own_directory(path_)) std::filesystem::remove_all(path_, ignored);
  }

  static bool is_own_directory(const std::string& path) {
    struct stat status {};
    return lstat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid();
  }

 private:
  std::string path_;
};

}  // namespace mpimedic::check
