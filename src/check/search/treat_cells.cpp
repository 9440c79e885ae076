// Cells that have failed.
#include <fmt/core.h>

#include "check/judge/verdicts.hpp"
#include "check/judge/wording.hpp"
#include "check/search/treatment.hpp"
#include "diagnose/causes.hpp"

namespace mpimedic::check {
namespace {

using diagnose::Confidence;
using diagnose::Finding;
using record::Memory;

Topic topic_of(const Cell& cell) {
  if (family_of(cell.operation) == record::Family::file) return Topic::files;
  return family_of(cell.operation) == record::Family::one_sided ? Topic::one_sided : Topic::messages;
}

bool all_timed_out(const std::vector<Cell>& cells, const Table& table) {
  return std::ranges::all_of(cells,
                             [&](const Cell& cell) { return table.at(cell).result == Result::timeout; });
}

}  // namespace

void Treatment::treat_host_cells(Prober& prober, const Table& table) {
  std::vector<Cell> left;
  for (const auto& [cell, outcome] : table) {
    if (outcome.failed()) left.push_back(cell);
  }
  // What is cured for messages may cure the rest too, so each topic takes all that is left.
  for (const Topic topic : {Topic::messages, Topic::one_sided, Topic::files}) {
    const auto is_topic = [topic](const Cell& cell) { return topic_of(cell) == topic; };
    const auto first = std::ranges::find_if(left, is_topic);
    if (first == left.end()) continue;
    // The probe has MPI return its errors, so their words are not in the output.
    std::vector<Finding> in_output =
        findings_in(*table.at(*first).output + '\n' + table.at(*first).detail + '\n');
    if (topic == Topic::files) prefer_suspicion(diagnose::cause::disk_full, in_output);
    std::vector<Cell> failed = left;
    if (topic != Topic::messages) std::erase_if(failed, std::not_fn(is_topic));
    SearchResult found =
        search(remedies_for(topic, circumstances(in_output)), failed, table, rerun_with(prober));
    std::erase_if(found.uncured, std::not_fn(is_topic));

    const auto report = [&](const std::vector<Cell>& cells, const Cure* cure) {
      Finding finding =
          explain(in_output, cure, fmt::format("{} fails {}", checkup_.mpi_name, cells_text(cells)));
      const std::vector<diagnose::Evidence> lines = failure_evidence(cells, table);
      finding.evidence.insert(finding.evidence.begin(), lines.begin(), lines.end());
      std::erase_if(left, [&](const Cell& cell) { return std::ranges::count(cells, cell) > 0; });
      return finding;
    };
    for (const Cure& cure : found.cures) {
      Finding finding = report(cure.cured, &cure);
      add_fix(finding, cure.changes);
      add(std::move(finding));
    }
    if (!found.uncured.empty()) {
      Finding finding = report(found.uncured, nullptr);
      if (all_timed_out(found.uncured, table)) doubt_timeout(finding, Confidence::likely);
      add_failed_attempts(finding, found.in_vain);
      add(std::move(finding));
    }
    if (!found.intermittent.empty()) {
      Finding finding = report(found.intermittent, nullptr);
      doubt_failure(finding);
      add(std::move(finding));
    }
  }
}

void Treatment::treat_gpu_cells(Prober& prober) {
  const CellRun& native = checkup_.native;
  std::vector<Cell> failed = native.failed_cells();
  std::erase_if(failed, [&](Cell cell) {
    return std::exchange(cell.memory, Memory::host) == Memory::host || native.result(cell) != Result::ok;
  });
  if (failed.empty()) return;
  Finding finding = layer_at_fault(checkup_, failed);
  const SearchResult found =
      search(remedies_for(Topic::gpu, circumstances()), failed, native.table, rerun_with(prober));
  if (found.cures.empty()) {
    add_failed_attempts(finding, found.in_vain);
    // The switch is off, but it is not all that is wrong.
    if (finding.cause == diagnose::cause::gpu_support_disabled) finding.confidence = Confidence::likely;
    if (all_timed_out(failed, native.table)) doubt_timeout(finding, Confidence::likely);
    if (found.uncured.empty()) doubt_failure(finding);
  } else {
    const Cure& first = found.cures.front();
    if (first.cause != finding.cause && finding.cause != diagnose::cause::ucx_no_gpu_transport)
      finding.summary = fmt::format("{}; {} fails {}", adviser_.rules().summary(first.cause),
                                    checkup_.mpi_name, cells_text(failed));
    if (finding.cause != diagnose::cause::ucx_no_gpu_transport) finding.cause = first.cause;
    finding.confidence = Confidence::certain;
    std::vector<Cell> left = found.uncured;
    left.insert(left.end(), found.cures.back().broken.begin(), found.cures.back().broken.end());
    add_fix(finding, found.cures.back().changes,
            left.empty() ? "" : "; that leaves " + cells_text(left) + " failing");
  }

  const bool all_cured = !found.cures.empty() && found.uncured.empty() && found.cures.back().broken.empty();
  std::erase_if(failed, [&](const Cell& cell) { return checkup_.staged.result(cell) == Result::ok; });
  if (failed.empty()) {
    checkup_.guard_is_verified = !all_cured;
    finding.fixes.push_back(
        {"run the job as `mpimedic run -- LAUNCHER ...`, under which all these cells are right", true});
  } else {
    finding.evidence.push_back(observed("under `mpimedic run` it still fails " + cells_text(failed)));
  }
  add(std::move(finding));
}

}  // namespace mpimedic::check
