// What a probe that is killed leaves behind. Both `check` and its step in each rank remove it, since neither
// may see the other's file systems, and the launcher may kill the step.
#pragma once

#include <sys/mman.h>
#include <sys/stat.h>

#include <filesystem>
#include <string>

#include "launch/system/posix.hpp"
#include "record/probe_protocol.hpp"

namespace mpimedic::check {

inline bool is_own_directory(const std::string& path) {
  struct stat status {};
  return lstat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid();
}

// Removes them as it goes, so it must outlive the processes.
class Leftovers {
 public:
  Leftovers() = default;
  Leftovers(const Leftovers&) = delete;
  Leftovers& operator=(const Leftovers&) = delete;
  ~Leftovers() {
    for (const std::string& name : segments_) shm_unlink(name.c_str());
    std::error_code ignored;
    if (is_own_directory(directory_)) std::filesystem::remove_all(directory_, ignored);
  }

  void set_directory(std::string path) { directory_ = std::move(path); }

  void hear(const record::Message& message) {
    if (const auto segment = message.as<record::probe::Segment>()) segments_.push_back(segment->name);
  }

 private:
  std::string directory_;
  std::vector<std::string> segments_;
};

}  // namespace mpimedic::check
