#include "check/search/io_trials.hpp"

#include <fmt/core.h>

#include <cstring>

#include "check/judge/wording.hpp"
#include "diagnose/causes.hpp"

namespace mpimedic::check {

std::vector<IoTrial> run_io_trials(Prober& prober, const Checkup& checkup,
                                   const Circumstances& circumstances) {
  using enum record::Operation;
  const auto scope = checkup.survey.nodes.size() > 1 ? record::Scope::cross_node : record::Scope::same_node;
  std::vector<Cell> cells;
  for (const record::Operation operation : {file_write, file_read, file_strided, file_shared})
    cells.push_back({scope, record::Memory::host, io_trial_bytes, operation});
  cells.push_back({scope, record::Memory::device, record::large_bytes, file_write});

  std::vector<Remedy> settings = remedies_for(Topic::files, circumstances);
  // Taking all settings away is for the search, which finds out which one matters.
  std::erase_if(settings,
                [](const Remedy& remedy) { return remedy.changes.front().kind == Change::Kind::unset; });
  settings.insert(settings.begin(), Remedy{});
  std::vector<IoTrial> trials;
  for (const Remedy& setting : settings) {
    const std::string phase =
        "I/O " + (setting.changes.empty() ? "as it is" : "with " + changes_text(setting.changes));
    trials.push_back(
        {setting.changes,
         prober.run(phase, cells, {.changes = setting.changes, .tries_locks = true, .needs_first = true})});
  }
  return trials;
}

bool works(const IoTrial& trial) {
  return std::ranges::all_of(trial.run.table, [](const auto& entry) {
    return entry.first.memory != record::Memory::host || entry.second.result == Result::ok;
  });
}

std::optional<diagnose::Finding> judge_file_system(const Checkup& checkup) {
  const record::probe::Locks& errors = checkup.io_trials.front().run.locks;
  if (const int error = errors.write; error == ENOSPC || error == EDQUOT) {
    return diagnose::Finding{std::string(diagnose::cause::disk_full),
                             diagnose::Confidence::certain,
                             fmt::format("{} has no room for 8 MiB", checkup.io_directory),
                             {},
                             {observed(std::strerror(error))},
                             {}};
  }
  diagnose::Finding finding{
      std::string(diagnose::cause::file_locking),
      diagnose::Confidence::likely,
      fmt::format("the file system of {} refuses locks, which HDF5 and MPI-IO take", checkup.io_directory),
      {},
      {},
      {}};
  for (const auto& [call, error] : {std::pair{"fcntl", errors.fcntl}, {"flock", errors.flock}}) {
    if (error != 0) finding.evidence.push_back(observed(fmt::format("{}: {}", call, std::strerror(error))));
  }
  return finding.evidence.empty() ? std::nullopt : std::optional(finding);
}

}  // namespace mpimedic::check
