#include "launch/run.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <cstdlib>
#include <random>

#include "diagnose/job_findings.hpp"
#include "diagnose/job_summary.hpp"
#include "diagnose/report.hpp"
#include "launch/failure.hpp"
#include "launch/fold.hpp"
#include "launch/job_plan.hpp"
#include "launch/job_process.hpp"
#include "launch/launcher_identity.hpp"
#include "launch/preload.hpp"
#include "launch/report_file.hpp"

namespace mpimedic::launch {
namespace {

enum class Scope : std::uint8_t { whole_job, one_rank };

constexpr int gpu_not_used_status = 1;

std::string new_run_id() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}", random(), random());
}

// Only one stream can keep the order of the two. On a device such as /dev/null there is none to keep.
bool outputs_share_order() {
  struct stat status {};
  return same_file(STDOUT_FILENO, STDERR_FILENO) && fstat(STDERR_FILENO, &status) == 0 &&
         (!S_ISCHR(status.st_mode) || isatty(STDERR_FILENO) != 0);
}

std::vector<Relay> relays_for(const JobPlan& plan, const RecordFilter& filter) {
  std::vector<Relay> relays;
  if (outputs_share_order()) {
    relays.emplace_back(std::vector{STDERR_FILENO, STDOUT_FILENO}, filter);
  } else {
    relays.emplace_back(std::vector{STDERR_FILENO}, filter);
    if (plan.records_on_stdout) relays.emplace_back(std::vector{STDOUT_FILENO}, filter);
  }
  return relays;
}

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

std::string closing_lines(const diagnose::JobFacts& facts, const GuardOptions& options, bool started) {
  std::string lines;
  for (const std::string& text : diagnose::folded_texts(facts)) lines += own_line(text);
  if (started && !options.quiet.value_or(false)) {
    lines += own_line(diagnose::summary_text(facts, options.gpu.value_or(record::GpuMode::automatic)));
  }
  return lines;
}

bool failed_to_start(const Ending& ending, const diagnose::JobFacts& facts) {
  return facts.attached == 0 &&
         (ending.exit_status == exit_status::not_found || ending.exit_status == exit_status::not_executable);
}

int supervise(const Command& command, const Options& options, Scope scope) {
  reserve_standard_descriptors();
  guard_library();
  // Inside another `run`, that one shows the records and the summary; we only listen.
  const std::string outer_id(environment_value(record::variable::run_id));
  const bool nested = !outer_id.empty();
  const Grammar* launcher = scope == Scope::whole_job ? identify_launcher(command.front()) : nullptr;
  const JobPlan plan = plan_job(
      command, launcher,
      {own_executable(), options.guard, nested ? outer_id : new_run_id(), launcher_path(command, launcher)});
  std::optional<ReportFile> report;
  if (!options.report.empty()) report.emplace(options.report);
  // These are served here, and not again by an `exec` inside the job.
  unsetenv(variable::report);
  unsetenv(variable::require_gpu);

  Fold fold;
  const RecordFilter filter({plan.run_id, plan.labels, nested}, [&](const RankRecord& record) {
    const std::optional<std::string> news = fold.add(record);
    return news && !nested ? own_line(*news) : "";
  });
  // A launcher needs the chance to end its ranks.
  JobProcess job(plan.command, relays_for(plan, filter), plan.has_launcher ? SIGTERM : SIGKILL);
  const Ending job_ending = job.wait();

  diagnose::JobFacts facts = fold.facts();
  if (scope == Scope::one_rank) facts.unseen = 0;
  Ending ending = with_start_failure(job_ending, facts);
  const bool started = !failed_to_start(ending, facts);
  std::string lines = nested ? "" : closing_lines(facts, options.guard, started);
  std::vector<diagnose::Finding> findings = diagnose::error_findings(facts);
  if (const auto unused = diagnose::unused_gpu_finding(facts); unused && options.require_gpu && started) {
    findings.push_back(*unused);
    lines += own_line(diagnose::finding_text(*unused));
    if (ending.succeeded()) ending.exit_status = gpu_not_used_status;
  }
  try {
    if (report) report->write(diagnose::report_json(findings, facts.gpu));
  } catch (const Failure& failure) {
    lines += own_line(failure.what());
    if (ending.succeeded()) ending.exit_status = failure.status();
  }
  job.say(lines);
  job.leave();
  return end_like(ending);
}

}  // namespace

int run_job(const Command& command, const Options& options) {
  return supervise(command, options, Scope::whole_job);
}

int supervise_rank(const Command& command, const Options& options) {
  return supervise(command, options, Scope::one_rank);
}

}  // namespace mpimedic::launch
