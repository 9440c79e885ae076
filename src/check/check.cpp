#include "check/check.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "check/judge/verdicts.hpp"
#include "check/leftovers.hpp"
#include "check/parts.hpp"
#include "check/search/io_trials.hpp"
#include "check/search/treatment.hpp"
#include "check/stored/profiles.hpp"
#include "launch/system/text.hpp"
#include "record/probe_protocol.hpp"

namespace mpimedic::check {
namespace {

using record::Family;
using record::Memory;
using record::Scope;

std::vector<Cell> cells_of(Scope scope) {
  std::vector<Cell> cells;
  for (const Memory memory : record::memories) {
    for (const std::size_t bytes : {record::small_bytes, record::large_bytes}) {
      for (int operation = 0; operation <= static_cast<int>(record::Operation::file_read); ++operation)
        cells.push_back({scope, memory, bytes, static_cast<record::Operation>(operation)});
    }
  }
  return cells;
}

class Check {
 public:
  Check(const launch::Command& command, const CheckOptions& options)
      : options_(options),
        adviser_(options.rules),
        launcher_(command, options.limits),
        treatment_(checkup_, launcher_, adviser_) {}

  Checkup run() {
    identify();
    for (const Cell& cell : all_cells()) checkup_.native.table.try_emplace(cell);
    if (checkup_.survey.places.empty()) {
      treatment_.treat_launch();
    } else if (const auto mixed = mixed_libraries(checkup_.survey)) {
      checkup_.findings.push_back(*mixed);
    } else {
      probe();
    }
    if (options_.baseline) {
      const std::vector<diagnose::Finding> worse = regressions(*options_.baseline, checkup_);
      checkup_.findings.insert(checkup_.findings.begin(), worse.begin(), worse.end());
    }
    for (diagnose::Finding& finding : checkup_.findings) add_untried_fixes(finding);
    checkup_.launches = launcher_.launches();
    return std::move(checkup_);
  }

 private:
  void identify() {
    checkup_.limits = options_.limits;
    checkup_.has_program = launcher_.has_program();
    checkup_.on_path = installation_on_path();
    checkup_.launcher = {launcher_.path(), "", family_of(launcher_.grammar())};
    if (launcher_.grammar() != nullptr) checkup_.launcher_kind = launcher_.grammar()->name;
    std::vector<std::string> libraries = libraries_beside(launcher_.path(), launcher_.grammar());
    if (libraries.front().starts_with('/')) checkup_.launcher.library = libraries.front();
    if (!launcher_.has_program()) {
      if (checkup_.launcher.family.empty() && !checkup_.on_path.library.empty())
        libraries = {checkup_.on_path.library};
      launcher_.add_program({probe_program()});
      launcher_.add_program(Message(record::probe::StandIn{libraries, gpu_candidates()}).words());
    }
    options_.progress("finding the MPI", 0, 0);
    checkup_.survey = survey_ranks(launcher_);
    learn_mpi();
  }

  std::vector<record::GpuVendor> gpu_candidates() const {
    if (options_.gpu_vendor) return {*options_.gpu_vendor};
    const bool has_saved_gpu = options_.baseline && options_.baseline->gpu_vendor;
    return checkup_.survey.gpu_candidates(has_saved_gpu ? *options_.baseline->gpu_vendor
                                                        : record::GpuVendors());
  }

  // The first launch settles the vendor. A rank that lacks the others' GPU may have taken one of another.
  void run_cells(Prober& prober, const std::vector<Cell>& cells) {
    const std::vector<record::GpuVendor> candidates = gpu_candidates();
    prober.try_gpus_of(candidates);
    checkup_.native = prober.run("running the cells", cells);
    const record::GpuVendors found = checkup_.native.gpu_vendors();
    const auto chosen = std::ranges::find_if(candidates, [&](record::GpuVendor vendor) {
      return candidates.size() == 1 || found.has_any(vendor);
    });
    if (chosen == candidates.end()) return;
    checkup_.gpu_vendor = *chosen;
    prober.try_gpus_of({*chosen});
    if (!found.empty() && found != *chosen) checkup_.native = prober.run("running the cells", cells);
  }

  void learn_mpi() {
    const std::string& version = checkup_.native.version;
    // Past their first lines MPICH and MVAPICH list how they were built, which names much else.
    adviser_.learn_mpi(version.substr(0, version.find(" Release date")) + ' ' + checkup_.library());
    adviser_.learn_gpus(checkup_.gpu_vendor ? *checkup_.gpu_vendor : record::GpuVendors());
    checkup_.setup = adviser_.setup();
    checkup_.mpi_name = checkup_.setup.mpi.empty()
                            ? "the MPI"
                            : adviser_.rules().describe({checkup_.setup.mpi, checkup_.setup.version});
  }

  std::vector<Cell> all_cells() const {
    const Survey& survey = checkup_.survey;
    std::vector<Cell> cells;
    if (survey.nodes.size() <= 1 || survey.has_pairs_on_a_node()) cells = cells_of(Scope::same_node);
    if (survey.nodes.size() > 1) std::ranges::copy(cells_of(Scope::cross_node), std::back_inserter(cells));
    return cells;
  }

  // Only a directory that the user names is known to be shared. One rank cannot block in a send to itself,
  // and not every MPI gives it a window.
  bool can_run(const Cell& cell, const std::string& directory) const {
    const Family family = family_of(cell.operation);
    if (family == Family::file)
      return cell.scope == Scope::same_node ? !directory.empty() : !options_.io_directory.empty();
    return checkup_.survey.size() > 1 ||
           (family != Family::one_sided && cell.operation != record::Operation::send);
  }

  std::string scratch_directory() const {
    const std::vector<std::string>& writable = checkup_.survey.first().writable;
    if (options_.io_directory.empty() && writable.empty()) return "";
    return std::filesystem::absolute(options_.io_directory.empty() ? writable.front()
                                                                   : options_.io_directory) /
           ("mpimedic-check-" + launch::random_name());
  }

  void probe() {
    const std::string directory = scratch_directory();
    Leftovers leftovers;
    leftovers.set_directory(directory);
    Prober prober(launcher_, checkup_.survey, directory,
                  options_.thread_multiple || checkup_.survey.first().threads, options_.progress);
    std::vector<Cell> cells = all_cells();
    std::erase_if(cells, [&](const Cell& cell) { return !can_run(cell, directory); });
    Table untested = std::move(checkup_.native.table);
    run_cells(prober, cells);
    checkup_.native.table.merge(untested);
    std::erase_if(checkup_.native.table,
                  [&](const auto& entry) { return !has_memory(checkup_.vendor(), entry.first.memory); });
    learn_mpi();
    checkup_.notes = identity_notes(checkup_);
    take(judge_surroundings(checkup_));
    take(judge_gpus(checkup_));
    if (checkup_.native.start_failure) return treatment_.treat_start(prober);

    const std::vector<Cell> huge = huge_cells();
    run_staged(prober, huge);
    run_huge_cells(prober, huge);
    take(judge_readable_memory(checkup_));
    if (options_.baseline) time_slower_cells_again(prober);
    if (options_.profile_directory) write_profiles(checkup_, *options_.profile_directory);
    Table host_cells = checkup_.native.table;
    if (!options_.io_directory.empty()) try_io(prober, host_cells);
    std::erase_if(host_cells, [](const auto& entry) {
      return entry.first.memory != Memory::host || entry.second.result == Result::not_tested;
    });
    treatment_.treat_host_cells(prober, host_cells);
    treatment_.treat_gpu_cells(prober);
  }

  void take(const Verdicts& verdicts) {
    std::ranges::copy(verdicts.findings, std::back_inserter(checkup_.findings));
    std::ranges::copy(verdicts.notes, std::back_inserter(checkup_.notes));
    std::ranges::stable_sort(checkup_.findings, {}, &diagnose::Finding::confidence);
  }

  // These cost more than all the rest, so they run only where they can let a call pass through.
  std::vector<Cell> huge_cells() const {
    std::vector<Cell> cells;
    for (const auto& [cell, outcome] : checkup_.native.table) {
      if (cell.memory == Memory::host || cell.bytes != record::large_bytes ||
          !can_be_proven(cell.operation) || outcome.result != Result::ok || outcome.is_cut_short)
        continue;
      // One that is merely slow must not look like a hang, even at a quarter of the time limit.
      const std::chrono::nanoseconds expected(outcome.nanoseconds.back() *
                                              static_cast<std::int64_t>(record::huge_bytes / cell.bytes));
      if (8 * expected < options_.limits.cell)
        cells.push_back({cell.scope, cell.memory, record::huge_bytes, cell.operation});
    }
    return cells;
  }

  void run_huge_cells(Prober& prober, const std::vector<Cell>& cells) {
    CellRun on_gpu = prober.run("running the largest cells", cells, {.rival = &checkup_.staged});
    // Host memory tells whether a failure is one of GPU support.
    std::set<Cell> controls;
    for (const Cell& cell : on_gpu.failed_cells())
      controls.insert({cell.scope, Memory::host, cell.bytes, cell.operation});
    checkup_.native.table.merge(on_gpu.table);
    checkup_.native.table.merge(
        prober.run("running them on host memory", {controls.begin(), controls.end()}).table);
  }

  // A cell counts as slower only if it is so in three launches.
  void time_slower_cells_again(Prober& prober) {
    for (int again = 0; again < 2; ++again) {
      const CellRun run =
          prober.run("timing the slower cells again",
                     slower_cells(*options_.baseline, comparable_cells(*options_.baseline, checkup_)));
      for (const auto& [cell, outcome] : run.table) {
        std::vector<std::int64_t>& best = checkup_.native.table.at(cell).nanoseconds;
        if (outcome.result == Result::ok)
          std::ranges::transform(best, outcome.nanoseconds, best.begin(), std::ranges::min);
      }
    }
  }

  // The failed cells show that the guard is a fix, and the others whether it is slower.
  void run_staged(Prober& prober, std::vector<Cell> cells) {
    for (const auto& [cell, outcome] : checkup_.native.table) {
      const bool is_timed = outcome.result == Result::ok && can_be_proven(cell.operation);
      if (cell.memory != Memory::host && (outcome.failed() || is_timed)) cells.push_back(cell);
    }
    std::erase_if(cells, [&](const Cell& cell) {
      return checkup_.native.result({cell.scope, Memory::host, std::min(cell.bytes, record::large_bytes),
                                     cell.operation}) != Result::ok;
    });
    std::ranges::sort(cells);
    checkup_.staged = prober.run("running the GPU cells under `mpimedic run`", cells, {.staged = true});
  }

  void try_io(Prober& prober, Table& host_cells) {
    checkup_.io_directory = options_.io_directory;
    checkup_.io_trials = run_io_trials(prober, checkup_, treatment_.circumstances());
    host_cells.merge(Table(checkup_.io_trials.front().run.table));
    if (const auto finding = judge_file_system(checkup_)) take({{*finding}, {}});
  }

  // The rules know nothing of what has been tried here.
  void add_untried_fixes(diagnose::Finding& finding) {
    const bool names_guard = std::ranges::any_of(
        finding.fixes, [](const auto& fix) { return launch::contains(fix.text, "`mpimedic run -- "); });
    for (diagnose::Fix& fix : adviser_.rules().fixes(finding.cause, checkup_.setup)) {
      if (names_guard && launch::contains(fix.text, "`mpimedic run -- ")) continue;
      const auto is_named = [&](const std::string& variable) {
        return launch::contains(fix.text, variable + '=');
      };
      if (std::ranges::any_of(checkup_.set_in_vain, is_named)) fix.text += " (did not help here)";
      finding.fixes.push_back(std::move(fix));
    }
  }

  const CheckOptions& options_;
  Checkup checkup_;
  launch::Adviser adviser_;
  Launcher launcher_;
  Treatment treatment_;
};

}  // namespace

Checkup run_check(const launch::Command& command, const CheckOptions& options) {
  return Check(command, options).run();
}

}  // namespace mpimedic::check
