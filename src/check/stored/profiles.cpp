#include "check/stored/profiles.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <cmath>
#include <filesystem>

#include "diagnose/printable.hpp"
#include "launch/system/failure.hpp"
#include "launch/system/report_file.hpp"
#include "launch/system/text.hpp"
#include "record/mpi_variables.hpp"
#include "record/probe_protocol.hpp"

namespace mpimedic::check {
namespace {

bool has_passed_in_full(const CellRun& run, const Cell& cell) {
  return run.result(cell) == Result::ok && !run.table.at(cell).is_cut_short;
}

bool is_faster(const Checkup& checkup, const Cell& cell, std::size_t size_index) {
  return has_passed_in_full(checkup.native, cell) && has_passed_in_full(checkup.staged, cell) &&
         checkup.native.table.at(cell).nanoseconds.at(size_index) <
             checkup.staged.table.at(cell).nanoseconds.at(size_index);
}

bool deserves_passing(const Checkup& checkup, Cell cell, std::size_t size_index) {
  bool has_run = false;
  for (const record::Scope scope : {record::Scope::same_node, record::Scope::cross_node}) {
    cell.scope = scope;
    const Cell small{scope, cell.memory, record::small_bytes, cell.operation};
    const Cell large{scope, cell.memory, record::large_bytes, cell.operation};
    if (!checkup.native.table.contains(small)) continue;
    // A receive may get a smaller message, so the smaller cells must be right too.
    if (!has_passed_in_full(checkup.native, small) ||
        (cell.bytes > large.bytes && !has_passed_in_full(checkup.native, large)) ||
        !is_faster(checkup, cell, size_index)) {
      return false;
    }
    // An MPI that copies block by block can win on the few blocks of a small vector, but not on many.
    if (cell.operation == record::Operation::vector &&
        !is_faster(checkup, large, record::probe::sizes_of(large).size() - 1))
      return false;
    has_run = true;
  }
  return has_run;
}

// The sizes in a value such as "host:512K,cuda:16M".
std::vector<double> sizes_in(const std::string& value) {
  std::vector<double> sizes;
  for (const std::string_view word : launch::split(value, ":,; ")) {
    const std::string text(word);
    char* unit = nullptr;
    const double number = std::strtod(text.c_str(), &unit);
    const std::size_t power =
        std::string_view("KMG").find(static_cast<char>(std::toupper(static_cast<unsigned char>(*unit))));
    sizes.push_back(power == std::string_view::npos ? number
                                                    : std::ldexp(number, 10 * static_cast<int>(power + 1)));
  }
  return sizes;
}

// A setting can move a change of protocol past the huge cell.
std::size_t largest_message(const Survey& survey) {
  auto next_change = static_cast<double>(record::next_protocol_bytes);
  for (const auto& [name, value] : survey.variables()) {
    std::string upper = name;
    std::ranges::transform(upper, upper.begin(), [](unsigned char letter) { return std::toupper(letter); });
    const auto is_named = [&](const char* part) { return launch::contains(upper, part); };
    if (!record::is_mpi_setting(name) ||
        std::ranges::none_of(std::array{"THRESH", "LIMIT", "FRAG", "CHUNK", "SIZE", "_SZ", "MAX"}, is_named))
      continue;
    for (const double bytes : sizes_in(value)) {
      if (bytes >= static_cast<double>(record::huge_bytes)) next_change = std::min(next_change, bytes);
    }
  }
  return std::max(static_cast<std::size_t>(next_change) - 1, record::huge_bytes);
}

void make_private_directories(const std::filesystem::path& directory) {
  std::filesystem::path path;
  for (const std::filesystem::path& name : directory) mkdir((path /= name).c_str(), S_IRWXU);
}

}  // namespace

record::Profile profile_of(const Checkup& checkup, std::string_view key) {
  record::Profile profile(key, checkup.survey.size(), checkup.native.library.large_counts,
                          largest_message(checkup.survey), checkup.vendor());
  for (const auto& [cell, outcome] : checkup.native.table) {
    if (cell.memory == record::Memory::host || !can_be_proven(cell.operation)) continue;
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
    const record::event::Setup& key = entry.second;
    return key.one_node == (checkup.survey.nodes.size() == 1) &&
           (key.alone || checkup.survey.has_pairs_on_a_node());
  };
  if (!std::ranges::all_of(checkup.staged.keys, is_proven)) {
    checkup.notes.emplace_back(
        "no profile was written, because this launcher does not tell the ranks which of them share a node; "
        "to get one, check on two nodes with two ranks on each");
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
