#include "launch/system/cgroup.hpp"

#include <algorithm>

#include "launch/system/posix.hpp"
#include "launch/system/text.hpp"

namespace mpimedic::launch {
namespace {

bool lists_controller(std::string_view list, std::string_view controller) {
  return std::ranges::count(split(list, ","), controller) > 0;
}

struct Membership {
  int version;
  std::string_view path;
};

// Lines are ID:CONTROLLERS:PATH. A system with both versions keeps a controller in the first that names it.
std::optional<Membership> membership_in(std::string_view cgroups, std::string_view controller) {
  std::optional<Membership> unified;
  for (const std::string_view line : split(cgroups, "\n")) {
    const auto fields = split(line, ":");
    if (fields.size() < 3) continue;
    const std::string_view path = line.substr(fields[0].size() + fields[1].size() + 2);
    if (lists_controller(fields[1], controller)) return Membership{1, path};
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

}  // namespace

std::optional<Cgroup> Cgroup::find(std::string_view controller, const std::string& listing,
                                   const std::string& root) {
  const std::string cgroups = read_file(listing);
  const std::optional<Membership> member = membership_in(cgroups, controller);
  if (!member) return std::nullopt;

  const std::string mounts = read_file(root + "/proc/self/mountinfo");
  for (const std::string_view line : split(mounts, "\n")) {
    // ID PARENT DEVICE TOP MOUNT_POINT OPTIONS ... - TYPE SOURCE OPTIONS
    if (!contains(line, member->version == 1 ? " - cgroup " : " - cgroup2 ")) continue;
    const auto fields = split(line, " ");
    if (fields.size() < 10 || (member->version == 1 && !lists_controller(fields.back(), controller)))
      continue;
    const std::optional<std::string_view> below = part_below(member->path, unescaped(fields[3]));
    if (!below) continue;
    const std::string mount_point = root + unescaped(fields[4]);
    return Cgroup{member->version, mount_point, mount_point + std::string(*below)};
  }
  return std::nullopt;
}

std::vector<std::string> Cgroup::lineage() const {
  std::vector<std::string> all{directory};
  while (all.back().size() > mount_point.size()) all.push_back(all.back().substr(0, all.back().rfind('/')));
  return all;
}

}  // namespace mpimedic::launch
