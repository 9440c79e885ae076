#include "launch/watch/surroundings.hpp"

#include <fmt/ranges.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <filesystem>

#include "diagnose/causes.hpp"
#include "diagnose/rules/pattern.hpp"
#include "diagnose/stack/sample.hpp"
#include "launch/line/job_plan.hpp"
#include "launch/line/one_node.hpp"
#include "launch/system/text.hpp"
#include "record/limits.hpp"
#include "record/mpi_variables.hpp"

namespace mpimedic::launch {
namespace {

std::string scheduler_at_hand(const Grammar* launcher) {
  if (launcher == &slurm_srun) return "slurm";
  if (launcher == &lsf_jsrun || launcher == &llnl_lrun) return "lsf";
  if (launcher == &flux_run) return "flux";
  // Flux may run inside another, and any of them in Kubernetes.
  for (const auto& [variable, id] : {std::pair{"FLUX_URI", "flux"},
                                     {"SLURM_JOB_ID", "slurm"},
                                     {"PBS_JOBID", "pbs"},
                                     {"LSB_JOBID", "lsf"},
                                     {"SGE_TASK_ID", "sge"},
                                     {"KUBERNETES_SERVICE_HOST", "kubernetes"}}) {
    if (!environment_value(variable).empty()) return id;
  }
  return {};
}

std::string room_in(const std::string& directory) {
  struct statvfs room {};
  if (statvfs(directory.c_str(), &room) != 0) return directory + " cannot be read";
  return fmt::format("{} has {} free of {}{}", directory, record::size_text(room.f_bavail * room.f_frsize),
                     record::size_text(room.f_blocks * room.f_frsize),
                     room.f_files > 0 && room.f_favail == 0 ? ", and no room for another file" : "");
}

}  // namespace

Surroundings::Surroundings(Command command, const Grammar* launcher, const GuardOptions& options,
                           RankSetup ranks)
    : command_(std::move(command)),
      launcher_(launcher),
      options_(options),
      ranks_(std::move(ranks)),
      scheduler_(scheduler_at_hand(launcher)) {
  if (!ranks_.limits.empty()) return;
  ranks_.set_limits(record::own_limits());
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const auto [name, value] = record::assignment_in(*entry);
    if (record::is_reported(name)) ranks_.variables.emplace(name, value);
  }
}

bool Surroundings::is_all_here() const {
  if (ranks_.hosts.empty())
    return launcher_ == nullptr ? scheduler_.empty() : stays_on_one_node(command_, launcher_);
  return ranks_.hosts.size() == 1 && ranks_.hosts.contains(record::host_name());
}

void Surroundings::add_to(diagnose::Setup& setup) const {
  // No rule has this id, so the fixes for each scheduler are left out.
  if (setup.scheduler.empty() || !scheduler_.empty())
    setup.scheduler = scheduler_.empty() ? "none" : scheduler_;
  if (ranks_.hosts.size() > 1) setup.signs.emplace("several-nodes");
  if (ranks_.hosts.size() == 1 || is_all_here()) setup.signs.emplace("one-node");
  if (launcher_ == &slurm_srun) setup.signs.emplace("srun");
  if (options_.hang_after_ms) setup.signs.emplace("hang-after");
  for (const auto& [name, value] : ranks_.variables)
    setup.variables.push_back(fmt::format("{}={}", name, value));
  if (const std::string_view folder = environment_value("TMPDIR"); !folder.empty())
    setup.variables.push_back(fmt::format("TMPDIR={}", folder));
}

bool Surroundings::limits_addresses() const {
  const auto limit = ranks_.limits.find("ulimit -v");
  return limit != ranks_.limits.end() && limit->second != "unlimited";
}

std::string Surroundings::answer_to(const std::string& cause) const {
  namespace id = diagnose::cause;
  for (const auto& [limited, limit] : {std::pair{id::stack_overflow, "ulimit -s"},
                                       {id::memlock_limit, "ulimit -l"},
                                       {id::open_files_limit, "ulimit -n"},
                                       {id::out_of_memory, "ulimit -v"}}) {
    const auto value = cause == limited ? ranks_.limits.find(limit) : ranks_.limits.end();
    if (value != ranks_.limits.end()) return fmt::format("`{}` is {}", limit, value->second);
  }
  if (cause == id::disk_full) {
    std::error_code ignored;
    const auto limit = ranks_.limits.find("ulimit -f");
    return room_in(std::filesystem::current_path(ignored)) +
           (limit != ranks_.limits.end() && limit->second != "unlimited"
                ? ", and `ulimit -f` is " + limit->second
                : "");
  }
  if (!is_all_here()) return {};
  if (cause == id::shm_too_small) return room_in("/dev/shm");
  if (cause == id::session_dir)
    return room_in(environment_value("TMPDIR").empty() ? "/tmp" : std::string(environment_value("TMPDIR")));
  if (cause == "run-as-root") return fmt::format("the user id is {}", geteuid());
  const std::optional<std::uint64_t> scope =
      cause == id::cma_denied ? diagnose::ptrace_scope() : std::nullopt;
  return scope ? fmt::format("kernel.yama.ptrace_scope is {}", *scope) : "";
}

// "run the job as `mpimedic run --fix -- LAUNCHER ...`, which" becomes "add the option `--fix`, which".
// Nothing is left of advice that has been followed.
std::string Surroundings::without_run(const std::string& advice) const {
  static const diagnose::Pattern use_of_run(
      R"((?P<verb>run the job as )?`?mpimedic run( (?P<options>--[^`]*?))? -- LAUNCHER \.\.\.`?)");
  if (contains(advice, "under `mpimedic run`")) return {};
  std::optional<diagnose::Pattern::Match> match = use_of_run.find(advice);
  if (!match) return advice;
  const std::string options = match->captures["options"];
  const auto is_given = [&](const SpeltOption& given) {
    return options.starts_with(given.name.flag) && given.value != "0" &&
           (!contains(options, "=") || options.ends_with(given.value));
  };
  if (options.empty() || std::ranges::any_of(spelt_options(options_), is_given)) return {};
  return fmt::format("{}{}the option `{}`{}", advice.substr(0, match->begin),
                     match->captures.contains("verb") ? "add " : "", options, advice.substr(match->end));
}

void Surroundings::adapt(diagnose::Finding& finding) const {
  for (diagnose::Fix& fix : finding.fixes) fix.text = without_run(fix.text);
  std::erase_if(finding.fixes, [](const diagnose::Fix& fix) { return fix.text.empty(); });
  if (finding.confirm.empty()) return;

  const std::string answer = answer_to(finding.cause);
  if (!answer.empty()) finding.evidence.insert(finding.evidence.begin(), {{}, 0, "checked here: " + answer});
  static const diagnose::Pattern answered(
      R"(^(or )?(df -[hi]|ulimit -|id -u|cat /proc/sys|ls -l /dev/shm|mpiexec sh -c 'ulimit))");
  std::vector<std::string> steps;
  std::string step;
  for (const std::string_view piece : split(finding.confirm, ";")) {
    step += piece.substr(step.empty() && piece.starts_with(' ') ? 1 : 0);
    // A remark in brackets may hold a semicolon too.
    if (std::ranges::count(step, '(') > std::ranges::count(step, ')')) {
      step += ';';
      continue;
    }
    const std::string left = answer.empty() || !answered.found_in(step) ? without_run(step) : "";
    if (!left.empty()) steps.push_back(steps.empty() && left.starts_with("or ") ? left.substr(3) : left);
    step.clear();
  }
  finding.confirm = fmt::format("{}", fmt::join(steps, "; "));
}

diagnose::JobDescription Surroundings::description() const {
  diagnose::JobDescription job{.command = command_,
                               .scheduler = scheduler_,
                               .nodes = ranks_.hosts.size(),
                               .limits = ranks_.limits,
                               .variables = ranks_.variables};
  if (launcher_ != nullptr)
    job.launcher = fmt::format("{} ({})", launcher_path(command_, launcher_), launcher_->name);
  for (const auto& [cpus, ranks] : ranks_.ranks_by_cpus) job.binding[ranks.ranges()] = cpus;
  for (const std::string_view module : split(environment_value("LOADEDMODULES"), ":")) {
    if (!module.empty()) job.modules.emplace_back(module);
  }
  return job;
}

}  // namespace mpimedic::launch
