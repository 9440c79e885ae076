#include "launch/run.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <chrono>
#include <cstdlib>

#include "launch/line/job_plan.hpp"
#include "launch/line/launcher_identity.hpp"
#include "launch/line/one_node.hpp"
#include "launch/process/destination.hpp"
#include "launch/process/job_process.hpp"
#include "launch/process/job_records.hpp"
#include "launch/process/output_sample.hpp"
#include "launch/system/failure.hpp"
#include "launch/system/preload.hpp"
#include "launch/system/report_file.hpp"
#include "launch/system/shell_quote.hpp"
#include "launch/watch/adviser.hpp"
#include "launch/watch/conclusion.hpp"
#include "launch/watch/job_usage.hpp"
#include "launch/watch/job_watch.hpp"

namespace mpimedic::launch {
namespace {

enum class Scope : std::uint8_t { whole_job, one_rank };

JobPlan plan_run(const Command& command, const Grammar* launcher, const Options& options,
                 const std::string& run_id) {
  JobPlan plan = plan_job(
      command, launcher,
      {.executable = own_executable(),
       .guard = options.guard,
       .run_id = run_id,
       .launcher = launcher_path(command, launcher),
       .spectrum = options.no_spectrum_gpu ? SpectrumFlags::by_mode_without_gpu : SpectrumFlags::by_mode,
       .has_link = true});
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

int supervise(const Command& command, const Options& options, Scope scope, const RunListener& listener) {
  reserve_standard_descriptors();
  guard_library();
  // Inside another `run`, that one shows the records and the summary; we only listen.
  const std::string outer_id(environment_value(record::variable::run_id));
  const bool nested = !outer_id.empty();
  const Grammar* launcher = scope == Scope::whole_job ? identify_launcher(command.front()) : nullptr;
  JobPlan plan = plan_run(command, launcher, options, nested ? outer_id : random_name());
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
  const bool is_local = scope == Scope::one_rank || stays_on_one_node(command, launcher);
  JobRecords records(plan.run_id, is_local ? Collector::Reach::this_node : Collector::Reach::network,
                     [&](const RankRecord& record, std::size_t unread_output) {
                       listener.on_record(record);
                       const std::optional<std::string> news =
                           launches.add(record, output.size() + unread_output);
                       return news && !nested ? own_line(*news) : "";
                     });
  const RecordFilter filter = records.filter({plan.run_id, plan.labels, keep_output, plan.has_launcher});
  std::optional<Descendants> descendants;
  if (options.guard.kill_on_hang.value_or(false)) descendants.emplace(plan.run_id);
  const auto start = std::chrono::steady_clock::now();
  // A launcher needs the chance to end its ranks.
  JobProcess job(plan.command, relays_for(plan, options, filter), plan.has_launcher ? SIGTERM : SIGKILL);
  records.follow(job);
  const WatchedEnd end = watch_job(
      {job, launches, records.keepers(), descendants, plan.has_launcher}, options.guard,
      [&](diagnose::Finding finding) {
        adviser.learn_mpi(launches.library());
        adviser.learn_surroundings(surroundings_of(command, launcher, main_launch(launches), options.guard));
        adviser.complete(finding);
        return nested ? "" : adviser.text_of({finding});
      });
  const std::chrono::duration<double> wall_time = std::chrono::steady_clock::now() - start;
  records.finish();
  if (launches.all().empty() && !plan.errors_diverted_by.empty()) listener.on_records_diverted();
  // This process may end by a signal.
  plan.files.clear();

  const Conclusion conclusion =
      conclude({command, plan, launcher, launches, output, end, wall_time.count(), scope == Scope::one_rank},
               options, adviser);
  Ending ending = job.with_write_errors(conclusion.ending, write_error_status(launcher));
  std::string lines = nested ? "" : conclusion.lines;
  try {
    if (report) report->write(conclusion.report);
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
