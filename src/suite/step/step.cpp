#include "suite/step/step.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>

#include "diagnose/printable.hpp"
#include "launch/line/job_plan.hpp"
#include "launch/line/launcher_identity.hpp"
#include "launch/process/job_process.hpp"
#include "launch/rank/container.hpp"
#include "launch/system/failure.hpp"
#include "launch/system/preload.hpp"
#include "launch/system/program_search.hpp"
#include "launch/system/text.hpp"
#include "record/escape.hpp"
#include "suite/hook/protocol.hpp"
#include "suite/modes/switches.hpp"
#include "suite/step/step_files.hpp"

namespace mpimedic::suite {
namespace {

using launch::Command;
using launch::environment_value;

void preload_guard_and_hook() {
  launch::preload_guard();
  const std::string hook = std::filesystem::path(launch::loadable_guard()).replace_filename(hook_file);
  setenv("LD_PRELOAD", launch::with_guard(environment_value("LD_PRELOAD"), hook).c_str(), 1);
}

// The step can become the program, which costs a fifth of what a keeper and a relay do.
launch::JobPlan plan_bare_program(const Command& command, const launch::ExecStep& step) {
  launch::JobPlan plan = launch::plan_job(command, nullptr, step);
  if (!environment_value(record::variable::fix).empty() || launch::plan_container(command)) return plan;
  for (const auto& [name, value] : launch::spelt_options(step.guard)) setenv(name.variable, value.c_str(), 1);
  setenv(record::variable::run_id, step.run_id.c_str(), 1);
  preload_guard_and_hook();
  plan.command = command;
  return plan;
}

class Step {
 public:
  explicit Step(std::string number) : number_(std::move(number)), files_(folder_, number_) {
    const std::optional<Mode> mode = parse_mode(environment_value(variable::mode));
    if (!mode || folder_.empty())
      throw launch::Failure("only `mpimedic test` starts this command; see `mpimedic test --help`");
    mode_ = *mode;
    settings_ = unpacked(launch::read_file(folder_ / settings_file));
  }

  int run_test(const Command& command) {
    if (!environment_value(variable::repeats).empty()) files_.forget_last_attempt();
    set_environment();
    return start(command, plan_for(command, /*in_script=*/false));
  }

  int run_launcher(const Command& command) {
    const Command before = launch::words_before_launcher(command);
    launch::JobPlan plan =
        plan_for({command.begin() + std::ssize(before), command.end()}, /*in_script=*/true);
    plan.command.insert(plan.command.begin(), before.begin(), before.end());
    return start(command, std::move(plan));
  }

 private:
  void set_environment() const {
    std::vector<std::string> renamings;
    for (const Setting& setting : settings_) {
      if (const std::optional<std::string> own = yield_to_test(setting))
        files_.add_note(fmt::format("the test sets {} itself, and no mode overrides that", *own));
      if (!setting.renaming.empty()) renamings.push_back(setting.renaming);
    }
    setenv(variable::renamings, fmt::format("{}", fmt::join(renamings, "/")).c_str(), 1);
    setenv(record::variable::record_file, files_.record_file().c_str(), 1);
    const auto set_for = [this](Mode mode, const char* name) {
      if (mode == mode_) {
        setenv(name, "1", 1);
      } else {
        unsetenv(name);
      }
    };
    set_for(Mode::host, record::variable::call_sites);
    set_for(Mode::host, launch::option::no_spectrum_gpu.variable);
    set_for(Mode::native, record::variable::try_gpu_switches);
  }

  // Not every launcher carries the environment to other nodes.
  Command rank_words() const {
    std::vector<std::string> names{variable::renamings, record::variable::record_file,
                                   record::variable::call_sites, record::variable::try_gpu_switches};
    for (const Setting& setting : settings_)
      names.insert(names.end(), {setting.variable, setting.older_variable});
    Command words{verb::rank};
    for (const std::string& name : names) {
      if (const char* value = std::getenv(name.c_str()))
        words.push_back(fmt::format("{}={}", name, record::escaped(value)));
    }
    words.emplace_back("exec");
    return words;
  }

  launch::JobPlan plan_for(const Command& command, bool in_script) const {
    launch::ExecStep step{launch::own_executable(), {}, step_run_id};
    step.guard.gpu = mode_ == Mode::staged ? record::GpuMode::stage : record::GpuMode::native;
    // They stop programs that would have passed.
    if (environment_value(record::variable::no_start_checks).empty()) step.guard.no_start_checks = true;
    step.verb = rank_words();
    step.spectrum =
        mode_ == Mode::host ? launch::SpectrumFlags::by_mode_without_gpu : launch::SpectrumFlags::by_mode;
    // At a time limit ctest kills the step, which then removes nothing.
    step.copies_folder = files_.folder();
    unsetenv(variable::test);
    try {
      const launch::Grammar* launcher = launch::identify_launcher(command.front());
      if (launcher == nullptr && !in_script) setenv(variable::test, number_.c_str(), 1);
      if (launcher == nullptr) return plan_bare_program(command, step);
      step.launcher = launch::launcher_path(command, launcher);
      launch::JobPlan plan = launch::plan_job(command, launcher, step);
      if (!plan.note.empty()) files_.add_note(plan.note);
      return plan;
    } catch (const launch::Failure& failure) {
      const std::string_view reason = failure.what();
      files_.add_note(
          fmt::format("the launcher's line was left as it is, so the launcher got no GPU flag, and "
                      "mpimedic's library was preloaded through the environment: {}",
                      reason.substr(0, reason.find("; "))));
      return plan_bare_program(command, step);
    }
  }

  int start(const Command& command, launch::JobPlan plan) const {
    if (plan.command == command) {
      const int error = launch::execute(command.front(), command);
      const std::string reason = launch::start_failure_text(command.front(), error);
      files_.add_event(step_event::NotStarted{diagnose::printable(reason)});
      throw launch::Failure(reason, launch::start_failure_status(error));
    }
    launch::reserve_standard_descriptors();
    // Records still come this way from the ranks' keepers, and from nodes that cannot reach the folder.
    const launch::RecordFilter filter({step_run_id, plan.labels}, [this](const launch::RankRecord& record) {
      files_.add_record(record);
      return "";
    });
    std::vector<int> streams{STDERR_FILENO};
    if (launch::same_file(STDOUT_FILENO, STDERR_FILENO)) streams.push_back(STDOUT_FILENO);
    std::vector<launch::Relay> relays;
    relays.emplace_back(streams, filter);
    launch::JobProcess job(plan.command, std::move(relays), SIGTERM);
    const launch::Ending ending = job.wait();
    if (job.told() != 0) files_.add_event(step_event::Told{});
    plan.files.clear();
    job.leave();
    return launch::end_like(ending);
  }

  std::filesystem::path folder_ = environment_value(variable::folder);
  std::string number_;
  StepFiles files_;
  Mode mode_ = Mode::host;
  std::vector<Setting> settings_;
};

// Sets the variables that the launcher has not carried to this node, and takes them out of the words.
void prepare_rank(Command& words) {
  std::string carried;
  auto word = words.begin() + 1;
  for (; word != words.end() && launch::contains(*word, "="); ++word) {
    // One that the launcher's own options set is the test's choice.
    const std::string name(launch::assignment_in(*word).name);
    setenv(name.c_str(), record::unescaped(launch::assignment_in(*word).value).c_str(), 0);
    // So is one that a container's --env sets.
    const auto sets_it = [&](const std::string& later) { return launch::contains(later, name + '='); };
    if (std::none_of(word + 1, words.end(), sets_it)) carried += name + ' ';
  }
  words.erase(words.begin(), word);
  // A container's runtime would pass on paths that its image lacks.
  const auto program = std::ranges::find(words, "--");
  if (program == words.end()) return;
  if (launch::plan_container({program + 1, words.end()})) {
    setenv(launch::carried_variables, carried.c_str(), 1);
  } else {
    preload_guard_and_hook();
  }
}

}  // namespace

std::optional<int> serve_step(Command& words) {
  if (words.size() < 2) return std::nullopt;
  if (words[0] == verb::step && words.size() > 2)
    return Step(words[1]).run_test({words.begin() + 2, words.end()});
  if (words[0] == verb::launcher)
    return Step(std::string(environment_value(variable::test)))
        .run_launcher({words.begin() + 1, words.end()});
  if (words[0] == verb::rank) prepare_rank(words);
  return std::nullopt;
}

launch::RunListener release_own_run() {
  const std::string number(environment_value(variable::test));
  if (number.empty()) return {};
  const StepFiles files(environment_value(variable::folder), number);
  for (const char* name : {variable::test, record::variable::run_id, record::variable::record_file})
    unsetenv(name);
  return {[files](const launch::RankRecord& record) { files.add_record(record); },
          [files] { files.add_event(step_event::Unseen{}); }};
}

}  // namespace mpimedic::suite
