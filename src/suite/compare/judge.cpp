#include "suite/compare/judge.hpp"

#include <fmt/core.h>

#include <csignal>

#include "diagnose/causes.hpp"
#include "diagnose/job/job_diagnosis.hpp"
#include "diagnose/job/job_findings.hpp"
#include "diagnose/printable.hpp"
#include "suite/clean_text.hpp"

namespace mpimedic::suite {
namespace {

using diagnose::Confidence;
using diagnose::Finding;

Finding plain_finding(std::string_view id, Confidence confidence, std::string summary, std::string fix = "") {
  Finding finding{std::string(id), confidence, std::move(summary), {}, {}, {}};
  if (!fix.empty()) finding.fixes.push_back({std::move(fix)});
  return finding;
}

Finding not_run_finding(const TestResult& result) {
  std::string_view output = result.output;
  output = output.substr(0, output.find('\n'));
  if (!result.awaited_program.empty() && output.ends_with(": " + result.awaited_program)) {
    return plain_finding(diagnose::cause::program_not_found, Confidence::certain,
                         fmt::format("ctest did not run it: there is no {}", result.awaited_program),
                         "build the test's program");
  }
  const bool lacks_program = result.reason == "Unable to find executable";
  return plain_finding(lacks_program ? diagnose::cause::program_not_found : cause::test_not_run,
                       Confidence::certain,
                       fmt::format("ctest did not run it: {}", output.empty() ? result.reason : output));
}

// As ctest would have, had it not seen the step start. WILL_FAIL may even have made that a pass.
void fail_for_start(TestResult& result, const std::string& why) {
  result.failed_by_us = !is_failure(result.verdict);
  result.verdict = Verdict::failed;
  result.reason = diagnose::printable(why);
  result.findings = {
      plain_finding(diagnose::cause::program_not_executable, Confidence::certain, result.reason)};
}

// Fails a GPU test that passed without one.
void require_gpu(TestResult& result, const StepFacts& step, const diagnose::JobFacts& facts) {
  const std::optional<Finding> unused = diagnose::unused_gpu_finding(facts);
  if (!unused) return;
  // A test that is meant to fail may have ended before its ranks could report.
  const bool cut_short = facts.unfinished > 0 && result.ended_badly;
  if (!result.had_step || step.has_unseen_job || cut_short || facts.has_other_gpu) {
    result.notes.emplace_back("whether this GPU test used a GPU could not be seen");
    return;
  }
  result.verdict = Verdict::failed;
  result.failed_by_us = true;
  result.reason = "a GPU test that never used a GPU";
  result.findings = {*unused};
}

}  // namespace

std::vector<Finding> Judge::causes_of(const TestResult& result, const diagnose::HangFacts& hang,
                                      const diagnose::JobFacts& facts, const std::string& output) {
  if (result.verdict == Verdict::not_run) return {not_run_finding(result)};
  const bool timed_out = result.verdict == Verdict::timed_out;
  // A test can fail by its output alone, and a script can hide its job's status.
  const bool job_failed = result.ended_badly || facts.unfinished > 0 || !facts.deaths.crashes.empty();
  std::vector<Finding> findings =
      diagnose::diagnose_job(facts, hang, {.failed = job_failed, .told = timed_out ? SIGTERM : 0},
                             adviser_.findings_in(job_failed ? output : "", diagnose::live_clues(facts)),
                             look_up_)
          .findings;
  if (timed_out) {
    std::erase_if(findings,
                  [](const Finding& finding) { return finding.cause == diagnose::cause::time_limit; });
    // That is what ended it. Whether it would ever have finished is another matter.
    findings.push_back(
        plain_finding(diagnose::cause::time_limit, Confidence::possible,
                      fmt::format("ctest ended it at its time limit, after {:.1f} s", result.seconds),
                      "if it is slow and not hung, raise its TIMEOUT or ctest's --timeout"));
  }
  // A program without a launcher has no keeper to tell of that.
  if (findings.empty() && launch::contains(result.reason, "Subprocess killed"))
    findings.push_back(diagnose::kill_finding({.signal = SIGKILL}).value());
  if (findings.empty()) {
    findings.push_back(
        plain_finding(cause::test_failed, Confidence::possible,
                      fmt::format("no cause was found in MPI or the setup; ctest says: {}", result.reason),
                      "read the test's output, which junit.xml and index.html hold"));
  }
  return findings;
}

void Judge::judge(TestResult& result, const StepFacts& step, const LoggedTest& logged, bool needs_gpu) {
  const launch::Outcome outcome = step.launches.outcome(is_failure(result.verdict));
  const diagnose::JobFacts facts = outcome.fold.facts();
  result.attempts = logged.attempts;
  result.gpu = facts.gpu;
  result.used_gpu = facts.gpu_used;
  if (result.output.empty()) result.output = clean_lines(logged.failed_output);
  for (const GpuSite& site : step.sites)
    result.sites.push_back({diagnose::printable(look_up_(site.site)), diagnose::printable(site.call),
                            diagnose::printable(site.memory)});
  for (const diagnose::Message& note : facts.notes.messages)
    result.notes.push_back(diagnose::printable(note.text));
  if (!result.had_step && result.verdict != Verdict::not_run && result.verdict != Verdict::skipped)
    result.notes.emplace_back("it ran without the guard, since its program was not there when ctest started");

  if (!step.start_failure.empty()) {
    fail_for_start(result, step.start_failure);
    return;
  }
  adviser_.learn_mpi(diagnose::library_text(facts));
  adviser_.learn_gpus(facts.gpus(), facts.gpus_at_hand);
  if (facts.cannot_stage) adviser_.learn_that_staging_fails();
  if (is_failure(result.verdict))
    result.findings = causes_of(result, outcome.hang, facts,
                                logged.failed_output.empty() ? result.output : logged.failed_output);
  if (result.verdict == Verdict::passed && needs_gpu) require_gpu(result, step, facts);
  for (Finding& finding : result.findings) {
    for (diagnose::Fix& fix : finding.fixes) {
      // That is an option of `run`.
      if (fix.text.starts_with("use --gpu=stage")) fix.text = staging_fix;
    }
    // The rules' fixes for a time limit are about schedulers.
    if (finding.cause != diagnose::cause::time_limit) adviser_.complete(finding);
  }
}

}  // namespace mpimedic::suite
