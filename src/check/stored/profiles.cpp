#include "check/stored/profiles.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <filesystem>

#include "diagnose/printable.hpp"
#include "launch/system/failure.hpp"
#include "launch/system/report_file.hpp"
#include "record/probe_protocol.hpp"

namespace mpimedic::check {
namespace {

// A large receive may get a small message, so a large cell needs its small one to be right too.
bool deserves_passing(const Checkup& checkup, Cell cell, std::size_t size_index) {
  bool has_run = false;
  for (const record::Scope scope : {record::Scope::same_node, record::Scope::cross_node}) {
    cell.scope = scope;
    if (!checkup.native.table.contains(cell)) continue;
    const Cell small{scope, cell.memory, record::small_bytes, cell.operation};
    if (checkup.native.result(cell) != Result::ok || checkup.native.result(small) != Result::ok ||
        checkup.staged.result(cell) != Result::ok ||
        checkup.native.table.at(cell).nanoseconds.at(size_index) >=
            checkup.staged.table.at(cell).nanoseconds.at(size_index)) {
      return false;
    }
    has_run = true;
  }
  return has_run;
}

void make_private_directories(const std::filesystem::path& directory) {
  std::filesystem::path path;
  for (const std::filesystem::path& name : directory) mkdir((path /= name).c_str(), S_IRWXU);
}

}  // namespace

record::Profile profile_of(const Checkup& checkup, std::string_view key) {
  record::Profile profile(key, checkup.survey.size(), checkup.native.library.number("large_counts") != 0);
  for (const auto& [cell, outcome] : checkup.native.table) {
    if (cell.memory == record::Memory::host || family_of(cell.operation) > record::Family::collective)
      continue;
    const std::vector<std::size_t> sizes = record::probe::sizes_of(cell);
    for (std::size_t index = 0; index < sizes.size(); ++index) {
      if (deserves_passing(checkup, cell, index))
        profile.pass(cell.operation, cell.memory, record::step_for(sizes[index]));
    }
  }
  return profile;
}

void write_profiles(Checkup& checkup, const std::string& directory) {
  if (checkup.survey.size() == 1 || checkup.staged.keys.empty()) return;
  // A key must not speak for pairs of ranks that were not tried.
  const auto is_proven = [&](const auto& entry) {
    const Message& key = entry.second;
    return (key.number("one_node") != 0) == (checkup.survey.nodes.size() == 1) &&
           (key.number("alone") != 0 || checkup.survey.has_pairs_on_a_node());
  };
  if (!std::ranges::all_of(checkup.staged.keys, is_proven)) {
    checkup.notes.emplace_back(
        "no profile was written: this launcher does not tell the ranks how they lie on nodes, so only a "
        "check on "
        "two nodes with two ranks on each covers every job");
    return;
  }
  try {
    if (directory.empty()) throw launch::Failure("HOME is not set; name a directory with --profiles");
    make_private_directories(directory);
    const std::string comment = diagnose::printable(
        fmt::format("{} ({}) under {}", checkup.mpi_name, checkup.library(), checkup.launcher.launcher));
    for (const auto& [key, layout] : checkup.staged.keys) {
      const std::string path = std::filesystem::path(directory) / record::profile_file_name(key);
      launch::ReportFile(path).write(profile_of(checkup, key).text(comment));
      checkup.profiles.push_back(path);
    }
  } catch (const launch::Failure& failure) {
    checkup.notes.push_back(fmt::format("no profile was written: {}", failure.what()));
    return;
  }
  const record::Profile profile = profile_of(checkup, "");
  for (const auto& [cell, outcome] : checkup.native.table) {
    for (const std::size_t bytes : record::probe::sizes_of(cell)) {
      if (profile.passes(cell.operation, cell.memory, record::step_for(bytes)))
        checkup.passed_through.insert(cell);
    }
  }
}

}  // namespace mpimedic::check
