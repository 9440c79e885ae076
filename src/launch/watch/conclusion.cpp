#include "launch/watch/conclusion.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "diagnose/finding_text.hpp"
#include "diagnose/job/job_findings.hpp"
#include "diagnose/job/job_summary.hpp"
#include "diagnose/printable.hpp"
#include "diagnose/report.hpp"
#include "diagnose/wording.hpp"
#include "launch/system/failure.hpp"
#include "launch/watch/closing_lines.hpp"
#include "launch/watch/job_usage.hpp"
#include "launch/watch/site_lookup.hpp"

namespace mpimedic::launch {
namespace {

constexpr int gpu_not_used_status = 1;
// A sweep over parameters may fail a thousand times alike.
constexpr std::size_t most_launches_shown = 8, most_launches_reported = 200;

// Launchers differ in what they make of a rank's 126 or 127.
Ending with_start_failure(const Ending& ending, const diagnose::JobFacts& facts) {
  if (ending.exit_status == 0) return ending;
  for (const diagnose::MessageGroup& group : facts.errors) {
    if (group.cause == diagnose::cause::program_not_found) return {.exit_status = exit_status::not_found};
    if (group.cause == diagnose::cause::program_not_executable)
      return {.exit_status = exit_status::not_executable};
  }
  return ending;
}

// MPICH's Hydra ORs in the SIGKILL of each survivor that it reaps early, and a keeper dies faster than its
// rank.
Ending without_survivors(const Ending& ending, const diagnose::JobFacts& facts) {
  if (facts.deaths.endings.empty()) return ending;
  const diagnose::RankEnding& first = facts.deaths.endings.front();
  if (first.told != 0 || ending.exit_status != (first.signal | SIGKILL)) return ending;
  return {.exit_status = first.signal != 0 ? first.signal : first.status};
}

bool failed_to_start(const Ending& ending, const diagnose::JobFacts& facts) {
  if (facts.attached > 0) return false;
  // The guard was there, if it spoke of a start that went wrong.
  const bool in_init = !facts.errors.empty() || !facts.deaths.crashes.empty() || facts.reached_init;
  return in_init ||
         (ending.exit_status == exit_status::not_found || ending.exit_status == exit_status::not_executable);
}

// A launch that fails before any rank starts leaves no record, so only the output shows that a script has
// tried again.
std::string telling_output(const Outcome& outcome, const OutputSample& output, const JobPlan& plan,
                           Adviser& adviser) {
  const std::string all = outcome.telling_part(output, outcome.output_start);
  const std::string last = outcome.telling_part(output, std::max(outcome.output_start, outcome.fresh_start));
  const std::string_view before =
      std::string_view(all).substr(0, all.size() - std::min(all.size(), last.size()));
  return !plan.has_launcher && adviser.tells_of_failure(before) ? last : all;
}

void learn_setup(const diagnose::JobFacts& facts, Adviser& adviser) {
  adviser.learn_mpi(diagnose::library_text(facts));
  adviser.learn_gpus(facts.gpus(), facts.gpus_at_hand);
  if (facts.cannot_stage) adviser.learn_that_staging_fails();
}

diagnose::JobDiagnosis diagnosis_of(const diagnose::JobFacts& facts, const diagnose::HangFacts& hang,
                                    const diagnose::JobEnd& end, const std::string& log, Adviser& adviser) {
  diagnose::JobDiagnosis diagnosis = diagnose::diagnose_job(
      facts, hang, end, adviser.findings_in(log, diagnose::live_clues(facts)), local_site_lookup());
  for (diagnose::Finding& finding : diagnosis.findings) adviser.complete(finding);
  return diagnosis;
}

std::optional<int> first_rank_of(const diagnose::JobDiagnosis& diagnosis) {
  return diagnosis.first_failure ? std::optional(diagnosis.first_failure->rank) : std::nullopt;
}

// Also marks the findings as this launch's.
diagnose::LaunchReport report_of(const FailedLaunch& failed, diagnose::JobDiagnosis& diagnosis) {
  for (diagnose::Finding& finding : diagnosis.findings) finding.launch = failed.number;
  const diagnose::JobFacts facts = failed.launch->fold.facts();
  const auto& first = diagnosis.first_failure;
  std::string summary = first ? fmt::format("rank {} {}", std::max(first->rank, 0), first->deed)
                        : facts.attached == 0
                            ? "MPI did not start"
                            : diagnose::counted(facts.unfinished, "rank") + " never finished";
  return {.number = failed.number,
          .program = diagnose::printable(fmt::format("{}", fmt::join(failed.launch->commands, ", "))),
          .summary = std::move(summary),
          .outlived = failed.is_outlived,
          .first_failed_rank = first_rank_of(diagnosis),
          .findings = diagnosis.findings};
}

struct Outlived {
  std::vector<diagnose::LaunchReport> reports;
  std::string lines;
};

Outlived diagnose_outlived(const EndedJob& job, const Outcome& outcome, const GuardOptions& options,
                           Adviser& adviser) {
  Outlived outlived;
  std::size_t count = 0;
  for (const FailedLaunch& failed : outcome.failed) {
    if (!failed.is_outlived || failed.launch == job.end.killed_launch || ++count > most_launches_reported)
      continue;
    const Fold& fold = failed.launch->fold;
    const diagnose::JobFacts facts = fold.facts();
    learn_setup(facts, adviser);
    diagnose::JobDiagnosis diagnosis =
        diagnosis_of(facts, fold.positions().facts(), {.failed = true},
                     job.output.text(failed.output_start, failed.output_end), adviser);
    const diagnose::LaunchReport& report = outlived.reports.emplace_back(report_of(failed, diagnosis));
    if (count > most_launches_shown || (options.quiet.value_or(false) && report.findings.empty())) continue;
    // The launch's line says which rank was first.
    diagnosis.first_failure.reset();
    outlived.lines +=
        launch_line(report, outcome.launches) + diagnosis_lines(diagnosis, facts, {}, options, adviser);
  }
  if (count > most_launches_shown)
    outlived.lines += own_line(fmt::format("in all, {} launches failed while the job went on", count));
  return outlived;
}

// The launch that the job's own diagnosis is about.
std::optional<FailedLaunch> launch_at_fault(const EndedJob& job, const Outcome& outcome) {
  for (FailedLaunch failed : outcome.failed) {
    const Launch* killed = job.end.killed_launch;
    if (killed != nullptr ? failed.launch != killed : failed.is_outlived) continue;
    failed.is_outlived = false;
    return failed;
  }
  return std::nullopt;
}

// Readers take the first finding for the cause of the job's failure, and an outlived one may be that at most.
std::vector<diagnose::Finding> with_outlived(std::vector<diagnose::Finding> findings,
                                             const std::vector<diagnose::LaunchReport>& outlived,
                                             bool job_failed) {
  const bool lacks_cause = job_failed && std::ranges::none_of(findings, &diagnose::Finding::is_confident);
  for (const diagnose::LaunchReport& launch : outlived) {
    for (const diagnose::Finding& finding : launch.findings) {
      findings.push_back(finding);
      if (lacks_cause) findings.back().confidence = diagnose::Confidence::possible;
    }
  }
  std::ranges::stable_partition(findings, &diagnose::Finding::is_confident);
  return findings;
}

// A rank that dies sends no counts.
diagnose::GpuCounters counters_of(const diagnose::JobFacts& facts, const EndedJob& job,
                                  record::GpuMode mode) {
  diagnose::GpuCounters counters = facts.gpu;
  counters.is_incomplete =
      facts.unfinished + facts.unseen > 0 || (facts.attached == 0 && job.plan.has_launcher);
  counters.may_have_copied = record::stages(mode);
  return counters;
}

void merge_usage(JobUsage& usage, std::vector<diagnose::Finding>& findings) {
  // The finding has said it.
  std::erase_if(usage.advice, [&](const diagnose::Finding& one) {
    return std::ranges::count(findings, one.cause, &diagnose::Finding::cause) > 0;
  });
  // Calls that do not match are the reason for a hang, and seldom for anything else.
  const bool has_hung = !findings.empty() && findings.front().is_hang_or_deadlock();
  findings.insert(has_hung ? findings.begin() : findings.end(), usage.verified.begin(), usage.verified.end());
}

}  // namespace

Surroundings surroundings_of(const Command& command, const Grammar* launcher, const Launch* main,
                             const GuardOptions& options) {
  return {command, launcher, options, main != nullptr ? main->usage.setup() : RankSetup()};
}

Conclusion conclude(const EndedJob& job, const Options& options, Adviser& adviser) {
  const Launch* main = main_launch(job.launches);
  const Surroundings surroundings = surroundings_of(job.command, job.launcher, main, options.guard);
  adviser.learn_surroundings(surroundings);
  const WatchedEnd& end = job.end;
  const bool is_script = !job.plan.has_launcher && !job.is_one_rank;
  const Outcome outcome = job.launches.outcome(end.circumstances.failed, is_script);
  const Outlived outlived = diagnose_outlived(job, outcome, options.guard, adviser);
  const std::optional<FailedLaunch> at_fault = launch_at_fault(job, outcome);

  diagnose::JobFacts facts = outcome.fold.facts();
  if (job.is_one_rank) facts.unseen = 0;
  Ending ending = with_start_failure(
      job.launcher == &mpich_hydra ? without_survivors(end.ending, facts) : end.ending, facts);
  const bool started = !failed_to_start(ending, facts);
  learn_setup(facts, adviser);
  diagnose::JobEnd circumstances = end.circumstances;
  // A script's status is that of its last command.
  if (is_script && at_fault) circumstances.failed = true;
  const std::string log = circumstances.failed ? telling_output(outcome, job.output, job.plan, adviser) : "";
  diagnose::JobDiagnosis diagnosis =
      diagnosis_of(facts, end.at_kill.value_or(outcome.hang), circumstances, log, adviser);

  std::vector<diagnose::LaunchReport> launches = outlived.reports;
  std::string heading;
  if (at_fault && outcome.launches > 1) {
    heading = launch_line(launches.emplace_back(report_of(*at_fault, diagnosis)), outcome.launches);
    if (options.guard.quiet.value_or(false) && diagnosis.findings.empty()) heading.clear();
    std::ranges::sort(launches, {}, &diagnose::LaunchReport::number);
  }
  if (const auto unused = diagnose::unused_gpu_finding(facts); unused && options.require_gpu && started) {
    adviser.complete(diagnosis.findings.emplace_back(*unused));
    if (ending.succeeded()) ending.exit_status = gpu_not_used_status;
  }

  const record::GpuMode mode = options.guard.gpu.value_or(record::GpuMode::automatic);
  JobUsage usage = usage_of(job.launches, job.wall_seconds, mode, circumstances.failed);
  for (auto* findings : {&usage.advice, &usage.verified}) {
    for (diagnose::Finding& finding : *findings) adviser.complete(finding);
  }
  // The other ranks are not ours to see.
  if (job.is_one_rank) usage.line.clear();
  merge_usage(usage, diagnosis.findings);

  const bool is_quiet = options.guard.quiet.value_or(false);
  const std::vector<std::string> summary =
      started ? summary_texts(facts, job.plan, mode, usage.line, circumstances.failed)
              : std::vector<std::string>();
  Conclusion conclusion{
      ending,
      history_lines(outcome, options.guard) + outlived.lines + own_lines(diagnose::folded_texts(facts)), ""};
  if (!is_quiet) conclusion.lines += own_lines(summary);
  conclusion.lines += heading + diagnosis_lines(diagnosis, facts, end, options.guard, adviser);
  if (!is_quiet) conclusion.lines += diagnose::advice_text(usage.advice, own_prefix);
  if (options.report.empty()) return conclusion;

  constexpr int signal_status = 128;
  diagnose::JobDescription description = surroundings.description();
  description.exit_status = ending.signal != 0 ? signal_status + ending.signal : ending.exit_status;
  description.mpi = facts.library;
  description.summary = summary;
  if (main != nullptr) description.ranks = main->usage.facts().size;
  conclusion.report =
      diagnose::report_json({with_outlived(diagnosis.findings, outlived.reports, end.circumstances.failed),
                             counters_of(facts, job, mode), first_rank_of(diagnosis), launches, usage.advice,
                             std::move(description), usage.time});
  return conclusion;
}

}  // namespace mpimedic::launch
