// Where a process's cgroup is, in version 1 or 2.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace mpimedic::launch {

struct Cgroup {
  // `listing` is a /proc/PID/cgroup. Nothing if the hierarchy is not mounted here. Tests put a tree of their
  // own at `root`.
  static std::optional<Cgroup> find(std::string_view controller, const std::string& listing,
                                    const std::string& root = "");

  // Its directory, and those above it as far as they are mounted.
  std::vector<std::string> lineage() const;

  int version = 0;
  std::string mount_point;
  std::string directory;
};

}  // namespace mpimedic::launch
