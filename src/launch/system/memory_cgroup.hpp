// What the kernel says about the memory cgroup of a process, in version 1 or 2.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>

#include "launch/system/cgroup.hpp"

namespace mpimedic::launch {

class MemoryCgroup {
 public:
  // Nothing if there is none, or if it is not mounted here. Tests put a tree of their own at `root`.
  static std::optional<MemoryCgroup> own(const std::string& root = "");
  static std::optional<MemoryCgroup> of(pid_t process);

  // How many of its processes the kernel has killed for lack of memory, whichever limit was reached.
  // Nothing if that cannot be read. Version 1 leaves out the cgroups below this one.
  std::optional<std::uint64_t> oom_kills() const;

  struct Use {
    std::uint64_t limit = 0;  // the lowest of its own and its ancestors'; 0 for none
    std::uint64_t peak = 0;   // of the cgroup that has this limit, else of its own; 0 if unknown
  };
  Use use() const;

  const std::string& directory() const { return cgroup_.directory; }
  int version() const { return cgroup_.version; }

 private:
  static std::optional<MemoryCgroup> listed_in(const std::string& file, const std::string& root);
  explicit MemoryCgroup(Cgroup cgroup) : cgroup_(std::move(cgroup)) {}

  Cgroup cgroup_;
};

}  // namespace mpimedic::launch
