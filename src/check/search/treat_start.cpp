// A job that does not get as far as its first cell.
#include <fmt/core.h>

#include "check/judge/verdicts.hpp"
#include "check/judge/wording.hpp"
#include "check/search/treatment.hpp"
#include "diagnose/causes.hpp"
#include "launch/system/failure.hpp"
#include "launch/system/text.hpp"
#include "record/format.hpp"
#include "record/probe_protocol.hpp"

namespace mpimedic::check {
namespace {

using diagnose::Confidence;
using diagnose::Finding;
using record::Memory;

std::string last_lines(std::string_view output) {
  constexpr std::size_t most = 8;
  std::vector<std::string_view> lines = launch::split(output, "\r\n");
  std::erase_if(
      lines, [](std::string_view line) { return line.find_first_not_of(" -=\t") == std::string_view::npos; });
  std::string text;
  for (std::size_t i = lines.size() - std::min(lines.size(), most); i < lines.size(); ++i)
    text.append(text.empty() ? "" : " | ").append(lines[i].substr(0, 200));
  return text;
}

// A start counts as cured once a message and a reduction pass.
SearchResult search_start(const std::vector<Remedy>& remedies, const Table& table, const Rerun& rerun) {
  Table basics;
  std::vector<Cell> cells;
  for (const auto& [cell, outcome] : table) {
    const bool is_basic =
        cell.operation == record::Operation::isend || cell.operation == record::Operation::allreduce;
    if (cell.memory != Memory::host || !is_basic) continue;
    basics.try_emplace(cell);
    cells.push_back(cell);
  }
  return search(remedies, cells, basics, rerun);
}

}  // namespace

void Treatment::treat_launch() {
  const Survey& survey = checkup_.survey;
  const std::string what_failed =
      survey.missed ? survey.missed->detail : "the launcher " + survey.launched.ending;
  if (survey.missed && !survey.missed->cause.empty()) throw launch::Failure(what_failed);
  std::vector<Finding> in_output = findings_in(survey.launched.output);
  std::erase_if(in_output, [&](const Finding& finding) {
    return survey.ranks_started && finding.confidence == Confidence::possible;
  });

  // The program must not run again, and only a launcher that gave up is worth another try.
  const auto starts_ranks = [&](const Changes& changes) {
    return launcher_
        .launch({.work = record::probe::Work::hello}, changes,
                [](int, const Message&) { return Next::go_on; })
        .succeeded;
  };
  std::optional<Cure> cure;
  if (!survey.ranks_started && !survey.launched.was_silent) {
    for (const Remedy& remedy : remedies_for(Topic::launch, circumstances(in_output))) {
      if (!starts_ranks(remedy.changes)) continue;
      if (Changes changes = smallest(remedy.changes, starts_ranks); !changes.empty())
        cure = {remedy.cause, std::move(changes)};
      break;
    }
  }
  if (!cure && in_output.empty()) {
    const std::string words = last_lines(survey.launched.output);
    throw launch::Failure(fmt::format("{}, so there is no MPI to check{}{}", what_failed,
                                      words.empty() ? "" : ". Its output ended with: ", words));
  }
  Finding finding = explain(in_output, cure ? &*cure : nullptr, what_failed);
  if (finding.evidence.empty()) finding.evidence.push_back(observed(last_lines(survey.launched.output)));
  if (cure) add_fix(finding, cure->changes, "; then check again");
  add(std::move(finding));
}

void Treatment::treat_start(Prober& prober) {
  const Outcome& failure = *checkup_.native.start_failure;
  std::vector<Finding> in_output = findings_in(*failure.output);
  // The kernel's answer to a page that /dev/shm has no room for.
  if (failure.detail.ends_with("SIGBUS")) prefer_suspicion(diagnose::cause::shm_too_small, in_output);
  std::optional<Finding> mismatch = launcher_mismatch(checkup_);
  std::vector<Remedy> remedies;
  if (!mismatch || checkup_.launcher.family.empty())
    remedies = remedies_for(Topic::start, circumstances(in_output));
  if (mismatch)
    std::erase_if(remedies, [&](const Remedy& remedy) { return remedy.cause != mismatch->cause; });
  // Another launcher would not know the user's nodes.
  const std::string own_launcher = launcher_beside(checkup_.library(), checkup_.survey.first().mpi_family());
  const bool is_another = !own_launcher.empty() && !is_same_file(own_launcher, launcher_.path());
  if (is_another && checkup_.survey.nodes.size() == 1 && !checkup_.launcher.family.empty()) {
    remedies.push_back({record::cause::launcher_mismatch,
                        {{Change::Kind::launcher, own_launcher, std::to_string(checkup_.survey.size())}}});
  }

  const SearchResult found = search_start(remedies, checkup_.native.table, rerun_with(prober));
  const Cure* cure = found.cures.empty() ? nullptr : &found.cures.back();
  Finding finding = mismatch ? *mismatch : explain(in_output, cure, "MPI does not start");
  if (!mismatch) {
    finding.evidence.push_back(observed(failure.detail));
    if (finding.evidence.size() == 1 && !last_lines(*failure.output).empty())
      finding.evidence.push_back(observed(last_lines(*failure.output)));
  }
  if (cure != nullptr) {
    if (mismatch) finding.confidence = Confidence::certain;
    add_fix(finding, cure->changes, "; then check again");
  } else if (mismatch && is_another) {
    finding.fixes.push_back(
        {"start the job with " + own_launcher + ", which was installed with that library"});
  }
  if (cure == nullptr && !mismatch && failure.result == Result::timeout)
    doubt_timeout(finding, Confidence::possible);
  if (cure == nullptr && found.uncured.empty()) doubt_failure(finding);
  if (cure == nullptr) add_failed_attempts(finding, found.in_vain);
  add(std::move(finding));
}

}  // namespace mpimedic::check
