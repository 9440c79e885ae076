#include "launch/watch/conclusion.hpp"

#include <algorithm>

#include "diagnose/job/job_findings.hpp"
#include "diagnose/report.hpp"
#include "launch/system/failure.hpp"
#include "launch/watch/closing_lines.hpp"
#include "launch/watch/site_lookup.hpp"

namespace mpimedic::launch {
namespace {

constexpr int gpu_not_used_status = 1;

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

}  // namespace

Conclusion conclude(const EndedJob& job, const Options& options, Adviser& adviser) {
  const WatchedEnd& end = job.end;
  const Outcome outcome = job.launches.outcome(end.circumstances.failed, local_site_lookup());
  diagnose::JobFacts facts = outcome.fold.facts();
  if (job.is_one_rank) facts.unseen = 0;
  Ending ending = with_start_failure(
      job.launcher == &mpich_hydra ? without_survivors(end.ending, facts) : end.ending, facts);
  const bool started = !failed_to_start(ending, facts);
  adviser.learn_mpi(diagnose::library_text(facts));
  adviser.learn_gpus(facts.gpus(), facts.gpus_at_hand);
  const std::string log =
      end.circumstances.failed ? telling_output(outcome, job.output, job.plan, adviser) : "";
  diagnose::JobDiagnosis diagnosis =
      diagnose::diagnose_job(facts, end.at_kill.value_or(outcome.hang), end.circumstances,
                             adviser.findings_in(log, diagnose::live_clues(facts)), local_site_lookup());
  if (const auto unused = diagnose::unused_gpu_finding(facts); unused && options.require_gpu && started) {
    diagnosis.findings.push_back(*unused);
    if (ending.succeeded()) ending.exit_status = gpu_not_used_status;
  }
  for (diagnose::Finding& finding : diagnosis.findings) adviser.complete(finding);

  const std::optional<int> first_rank =
      diagnosis.first_failure ? std::optional(diagnosis.first_failure->rank) : std::nullopt;
  return {ending,
          history_lines(outcome, options.guard) + summary_lines(facts, job.plan, options.guard, started) +
              diagnosis_lines(diagnosis, facts, end, options.guard, adviser),
          options.report.empty() ? "" : diagnose::report_json(diagnosis.findings, facts.gpu, first_rank)};
}

}  // namespace mpimedic::launch
