#include "launch/system/memory_cgroup.hpp"

#include <unistd.h>

#include <utility>

#include "launch/system/posix.hpp"
#include "launch/system/text.hpp"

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

bool lists_memory(std::string_view list) {
  const auto names = split(list, ",");
  return std::find(names.begin(), names.end(), "memory") != names.end();
}

// The number after `key` on a line of the file.
std::optional<std::uint64_t> number_in(const std::string& file, std::string_view key = "") {
  const std::string text = read_file(file);
  for (const std::string_view line : split(text, "\n")) {
    if (line.starts_with(key)) return parse_number<std::uint64_t>(line.substr(key.size()));
  }
  return std::nullopt;
}

struct Membership {
  int version;
  std::string_view path;
};

// Lines are ID:CONTROLLERS:PATH. A system with both versions keeps memory in the first that names it.
std::optional<Membership> membership_in(std::string_view cgroups) {
  std::optional<Membership> unified;
  for (const std::string_view line : split(cgroups, "\n")) {
    const auto fields = split(line, ":");
    if (fields.size() < 3) continue;
    const std::string_view path = line.substr(fields[0].size() + fields[1].size() + 2);
    if (lists_memory(fields[1])) return Membership{1, path};
    if (fields[1].empty()) unified = Membership{2, path};
  }
  return unified;
}

// mountinfo writes a space as \040, and the backslash in systemd's names as \134.
std::string unescaped(std::string_view path) {
  std::string plain;
  for (std::size_t i = 0; i < path.size(); ++i) {
    const auto code = path[i] == '\\' ? parse_number<int>(path.substr(i + 1, 3), 8) : std::nullopt;
    plain += code ? static_cast<char>(*code) : path[i];
    if (code) i += 3;
  }
  return plain;
}

// A container may have only a part of the hierarchy mounted.
std::optional<std::string_view> part_below(std::string_view path, std::string_view top) {
  if (path == top) return "";
  if (top == "/") top = "";
  if (!path.starts_with(top) || !path.substr(top.size()).starts_with('/')) return std::nullopt;
  // The process has left its cgroup namespace.
  if (path.starts_with("/..")) return std::nullopt;
  return path.substr(top.size());
}

std::string parent_of(const std::string& directory) { return directory.substr(0, directory.rfind('/')); }

}  // namespace

MemoryCgroup::MemoryCgroup(int version, std::string mount_point, std::string directory)
    : version_(version), mount_point_(std::move(mount_point)), directory_(std::move(directory)) {}

std::optional<MemoryCgroup> MemoryCgroup::own(const std::string& root) {
  return listed_in(root + "/proc/self/cgroup", root);
}

std::optional<MemoryCgroup> MemoryCgroup::of(pid_t process) {
  return listed_in("/proc/" + std::to_string(process) + "/cgroup", "");
}

std::optional<MemoryCgroup> MemoryCgroup::listed_in(const std::string& file, const std::string& root) {
  const std::string cgroups = read_file(file);
  const std::optional<Membership> member = membership_in(cgroups);
  if (!member) return std::nullopt;

  const std::string mounts = read_file(root + "/proc/self/mountinfo");
  for (const std::string_view line : split(mounts, "\n")) {
    // ID PARENT DEVICE TOP MOUNT_POINT OPTIONS ... - TYPE SOURCE OPTIONS
    const std::size_t type = line.find(member->version == 1 ? " - cgroup " : " - cgroup2 ");
    if (type == std::string_view::npos) continue;
    const auto fields = split(line, " ");
    if (fields.size() < 10 || (member->version == 1 && !lists_memory(fields.back()))) continue;
    const std::optional<std::string_view> below = part_below(member->path, unescaped(fields[3]));
    if (!below) continue;
    const std::string mount_point = root + unescaped(fields[4]);
    // In version 2 a cgroup without the controller is charged to the nearest ancestor that has it.
    for (std::string directory = mount_point + std::string(*below); directory.size() >= mount_point.size();
         directory = parent_of(directory)) {
      if (access((directory + files_of(member->version).events).c_str(), F_OK) == 0) {
        return MemoryCgroup(member->version, mount_point, directory);
      }
      if (member->version == 1 || directory == mount_point) break;
    }
  }
  return std::nullopt;
}

std::optional<std::uint64_t> MemoryCgroup::oom_kills() const {
  return number_in(directory_ + files_of(version_).events, "oom_kill ");
}

MemoryCgroup::Use MemoryCgroup::use() const {
  const FileNames files = files_of(version_);
  std::uint64_t lowest = as_good_as_no_limit;
  std::string limiting = directory_;
  // Of two equal limits the upper is reached first.
  for (std::string directory = directory_;; directory = parent_of(directory)) {
    if (const auto limit = number_in(directory + files.limit); limit && *limit <= lowest) {
      lowest = *limit;
      limiting = directory;
    }
    if (directory.size() <= mount_point_.size()) break;
  }
  // This also knows the ancestors that are not mounted.
  if (version_ == 1) {
    lowest = std::min(lowest,
                      number_in(directory_ + "/memory.stat", "hierarchical_memory_limit ").value_or(lowest));
  }
  return {lowest < as_good_as_no_limit ? lowest : 0, number_in(limiting + files.peak).value_or(0)};
}

}  // namespace mpimedic::launch
