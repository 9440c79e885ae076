#include "launch/run.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>

#include "diagnose/job/job_findings.hpp"
#include "diagnose/report.hpp"
#include "launch/line/job_plan.hpp"
#include "launch/line/launcher_identity.hpp"
#include "launch/process/destination.hpp"
#include "launch/process/job_process.hpp"
#include "launch/process/output_sample.hpp"
#include "launch/system/failure.hpp"
#include "launch/system/preload.hpp"
#include "launch/system/report_file.hpp"
#include "launch/system/shell_quote.hpp"
#include "launch/watch/adviser.hpp"
#include "launch/watch/closing_lines.hpp"
#include "launch/watch/job_watch.hpp"
#include "launch/watch/site_lookup.hpp"

namespace mpimedic::launch {
namespace {

enum class Scope : std::uint8_t { whole_job, one_rank };

constexpr int gpu_not_used_status = 1;

JobPlan plan_run(const Command& command, const Grammar* launcher, const Options& options,
                 const std::string& run_id, const RunListener& listener) {
  JobPlan plan = plan_job(
      command, launcher,
      {.executable = own_executable(),
       .guard = options.guard,
       .run_id = run_id,
       .launcher = launcher_path(command, launcher),
       .spectrum = options.no_spectrum_gpu ? SpectrumFlags::by_mode_without_gpu : SpectrumFlags::by_mode,
       .only_reachable_records = true});
  if (options.require_gpu && !plan.errors_diverted_by.empty()) {
    throw Failure(
        fmt::format("{} needs the ranks' standard error, which '{}' takes elsewhere; leave one of them out",
                    option::require_gpu.flag, plan.errors_diverted_by));
  }
  if (!plan.errors_diverted_by.empty()) listener.on_records_diverted();
  if (!plan.note.empty() && !options.guard.quiet.value_or(false))
    write_all(STDERR_FILENO, own_line(plan.note));
  return plan;
}

int print_plan(const JobPlan& plan, const Command& command) {
  if (is_named_like_mpiexec(command.front()) && !find_program(command.front())) {
    throw Failure(start_failure_text(command.front(), ENOENT), exit_status::not_found);
  }
  print_command(plan.command);
  for (const auto& file : plan.files) {
    file->keep();
    write_all(STDERR_FILENO,
              own_line(fmt::format("that command needs {}; remove it when you are done", file->path())));
  }
  return 0;
}

// Only one stream can keep the order of the two. On a device such as /dev/null there is none to keep.
bool outputs_share_order() {
  struct stat status {};
  return same_file(STDOUT_FILENO, STDERR_FILENO) && fstat(STDERR_FILENO, &status) == 0 &&
         (!S_ISCHR(status.st_mode) || isatty(STDERR_FILENO) != 0);
}

std::vector<Relay> relays_for(const JobPlan& plan, const Options& options, const RecordFilter& filter) {
  std::vector<Relay> relays;
  if (outputs_share_order()) {
    relays.emplace_back(std::vector{STDERR_FILENO, STDOUT_FILENO}, filter);
  } else {
    relays.emplace_back(std::vector{STDERR_FILENO}, filter);
    if (plan.records_on_stdout) relays.emplace_back(std::vector{STDOUT_FILENO}, filter);
  }
  // A launcher would meet the closed pipe with our records, and --require-gpu cannot do without them.
  if (!plan.has_launcher && !options.require_gpu && !has_lost_reader(STDERR_FILENO))
    relays.front().follow_reader();
  return relays;
}

// Only the program itself knows what to make of a failed write, so it gets the real descriptor where such a
// write is near. No record could be heard then, so nothing may depend on them.
bool should_step_aside(const Command& command, const Options& options) {
  return options.report.empty() && !options.require_gpu && !options.guard.hang_after_ms && !options.dry_run &&
         environment_value(record::variable::run_id).empty() && is_about_to_refuse(STDERR_FILENO) &&
         identify_launcher(command.front()) == nullptr;
}

int step_aside(const Command& command, GuardOptions guard) {
  guard.quiet = true;
  const JobPlan plan =
      plan_job(command, nullptr, {.executable = own_executable(), .guard = guard, .run_id = ""});
  return become_program(plan.command.front(), plan.command);
}

int write_error_status(const Grammar* launcher) {
  return launcher != nullptr ? launcher->write_error_status : EXIT_FAILURE;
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

int supervise(const Command& command, const Options& options, Scope scope, const RunListener& listener) {
  reserve_standard_descriptors();
  guard_library();
  // Inside another `run`, that one shows the records and the summary; we only listen.
  const std::string outer_id(environment_value(record::variable::run_id));
  const bool nested = !outer_id.empty();
  const Grammar* launcher = scope == Scope::whole_job ? identify_launcher(command.front()) : nullptr;
  JobPlan plan = plan_run(command, launcher, options, nested ? outer_id : random_name(), listener);
  if (options.dry_run) return print_plan(plan, command);
  Adviser adviser(options.rules);
  std::optional<ReportFile> report;
  if (!options.report.empty()) report.emplace(options.report);
  // These are served here, and not again by an `exec` inside the job.
  unsetenv(option::report.variable);
  unsetenv(option::require_gpu.variable);
  // Inside a test of `mpimedic test`, the records must pass here first.
  unsetenv(record::variable::record_file);
  unsetenv(option::dry_run.variable);

  Launches launches;
  OutputSample output;
  const auto keep_output = [&](std::string_view bytes) { output.add(bytes); };
  const RecordFilter filter({plan.run_id, plan.labels, nested, keep_output, plan.has_launcher},
                            [&](const RankRecord& record) {
                              listener.on_record(record);
                              const std::optional<std::string> news = launches.add(record, output.size());
                              return news && !nested ? own_line(*news) : "";
                            });
  std::optional<Descendants> descendants;
  if (options.guard.kill_on_hang.value_or(false)) descendants.emplace(plan.run_id);
  // A launcher needs the chance to end its ranks.
  JobProcess job(plan.command, relays_for(plan, options, filter), plan.has_launcher ? SIGTERM : SIGKILL);
  const WatchedEnd end = watch_job({job, launches, descendants, plan.has_launcher}, options.guard,
                                   [&](diagnose::Finding finding) {
                                     adviser.learn_mpi(launches.library());
                                     adviser.complete(finding);
                                     return nested ? "" : adviser.text_of({finding});
                                   });
  // This process may end by a signal.
  plan.files.clear();

  const Outcome outcome = launches.outcome(end.circumstances.failed, local_site_lookup());
  diagnose::JobFacts facts = outcome.fold.facts();
  if (scope == Scope::one_rank) facts.unseen = 0;
  Ending ending =
      with_start_failure(launcher == &mpich_hydra ? without_survivors(end.ending, facts) : end.ending, facts);
  const bool started = !failed_to_start(ending, facts);
  adviser.learn_mpi(diagnose::library_text(facts));
  adviser.learn_gpus(facts.gpus(), facts.gpus_at_hand);
  if (facts.cannot_stage) adviser.learn_that_staging_fails();
  const std::string log = end.circumstances.failed ? telling_output(outcome, output, plan, adviser) : "";
  diagnose::JobDiagnosis diagnosis = diagnose::diagnose_job(
      facts, end.at_kill.value_or(outcome.hang), end.circumstances,
      adviser.findings_in(log, diagnose::no_rank_has_crashed(facts)), local_site_lookup());
  if (const auto unused = diagnose::unused_gpu_finding(facts); unused && options.require_gpu && started) {
    diagnosis.findings.push_back(*unused);
    if (ending.succeeded()) ending.exit_status = gpu_not_used_status;
  }
  for (diagnose::Finding& finding : diagnosis.findings) adviser.complete(finding);
  ending = job.with_write_errors(ending, write_error_status(launcher));
  std::string lines;
  if (!nested)
    lines = history_lines(outcome, options.guard) + summary_lines(facts, plan, options.guard, started) +
            diagnosis_lines(diagnosis, facts, end, options.guard, adviser);
  try {
    const std::optional<int> first_rank =
        diagnosis.first_failure ? std::optional(diagnosis.first_failure->rank) : std::nullopt;
    if (report) report->write(diagnose::report_json(diagnosis.findings, facts.gpu, first_rank));
  } catch (const Failure& failure) {
    lines += own_line(failure.what());
    if (ending.succeeded()) ending.exit_status = failure.status();
  }
  job.say(lines);
  job.leave();
  return end_like(ending);
}

}  // namespace

int run_job(const Command& command, const Options& options, const RunListener& listener) {
  // The `exec` of an outer job has set it.
  unsetenv(record::variable::exec_step);
  if (should_step_aside(command, options)) return step_aside(command, options.guard);
  return supervise(command, options, Scope::whole_job, listener);
}

int supervise_rank(const Command& command, const Options& options) {
  return supervise(command, options, Scope::one_rank, {});
}

}  // namespace mpimedic::launch
