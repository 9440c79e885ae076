#include "launch/system/memory_cgroup.hpp"

#include <unistd.h>

#include <algorithm>

#include "record/system.hpp"
#include "record/text.hpp"

namespace mpimedic::launch {
namespace {

struct FileNames {
  const char* events;
  const char* limit;
  const char* peak;
};

FileNames files_of(int version) {
  if (version == 1) return {"/memory.oom_control", "/memory.limit_in_bytes", "/memory.max_usage_in_bytes"};
  return {"/memory.events", "/memory.max", "/memory.peak"};
}

// Version 1 writes no limit as a number just below 2^63.
constexpr std::uint64_t as_good_as_no_limit = std::uint64_t{1} << 62;

// Version 2 writes no limit as "max".
std::uint64_t limit_in(const std::string& file, std::string_view key = "") {
  const std::uint64_t limit = record::number_named(record::read_file(file), key);
  return limit != 0 ? limit : UINT64_MAX;
}

}  // namespace

std::optional<MemoryCgroup> MemoryCgroup::own(const std::string& root) {
  return listed_in(root + "/proc/self/cgroup", root);
}

std::optional<MemoryCgroup> MemoryCgroup::of(pid_t process) {
  return listed_in("/proc/" + std::to_string(process) + "/cgroup", "");
}

std::optional<MemoryCgroup> MemoryCgroup::listed_in(const std::string& file, const std::string& root) {
  const std::optional<Cgroup> cgroup = Cgroup::find("memory", file, root);
  if (!cgroup) return std::nullopt;
  // In version 2 a cgroup without the controller is charged to the nearest ancestor that has it.
  for (const std::string& directory : cgroup->lineage()) {
    if (access((directory + files_of(cgroup->version).events).c_str(), F_OK) == 0)
      return MemoryCgroup({cgroup->version, cgroup->mount_point, directory});
    if (cgroup->version == 1) break;
  }
  return std::nullopt;
}

std::optional<std::uint64_t> MemoryCgroup::oom_kills() const {
  constexpr std::string_view key = "oom_kill ";
  const std::string events = record::read_file(cgroup_.directory + files_of(cgroup_.version).events);
  return record::contains(events, key) ? std::optional(record::number_named(events, key)) : std::nullopt;
}

MemoryCgroup::Use MemoryCgroup::use() const {
  const FileNames files = files_of(cgroup_.version);
  std::uint64_t lowest = as_good_as_no_limit;
  std::string limiting = cgroup_.directory;
  // Of two equal limits the upper is reached first.
  for (const std::string& directory : cgroup_.lineage()) {
    if (const std::uint64_t limit = limit_in(directory + files.limit); limit <= lowest) {
      lowest = limit;
      limiting = directory;
    }
  }
  // This also knows the ancestors that are not mounted.
  if (cgroup_.version == 1)
    lowest = std::min(lowest, limit_in(cgroup_.directory + "/memory.stat", "hierarchical_memory_limit "));
  return {lowest < as_good_as_no_limit ? lowest : 0,
          record::number_named(record::read_file(limiting + files.peak), "")};
}

}  // namespace mpimedic::launch
