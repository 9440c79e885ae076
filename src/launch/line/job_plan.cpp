#include "launch/line/job_plan.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "launch/line/launch_line.hpp"
#include "launch/line/line_label.hpp"
#include "launch/system/program_search.hpp"

namespace mpimedic::launch {
namespace {

Command exec_words(const ExecStep& step, const ProgramSearch& search) {
  Command words{step.executable};
  words.insert(words.end(), step.verb.begin(), step.verb.end());
  const auto add = [&words](const char* flag, const auto& value) {
    words.push_back(fmt::format("{}={}", flag, value));
  };
  add(flag::run_id, step.run_id);
  for (const auto& [name, value] : spelt_options(step.guard)) add(name.flag, value);
  if (!step.launcher.empty()) add(flag::launcher, step.launcher);
  if (!search.before_path.empty()) add(flag::search_first, search.before_path);
  if (search.then_working_directory) words.emplace_back(flag::search_here);
  words.emplace_back("--");
  return words;
}

}  // namespace

std::string launcher_path(const Command& command, const Grammar* launcher) {
  const std::optional<std::string> file = launcher != nullptr ? find_program(command.front()) : std::nullopt;
  std::error_code ignored;
  return file ? std::filesystem::absolute(*file, ignored).lexically_normal().native() : "";
}

JobPlan plan_job(const Command& command, const Grammar* launcher, const ExecStep& step) {
  // A bare program may be a script that starts a launcher, with options that we never see.
  const LaunchLine line = launcher != nullptr ? parse_launch_line(*launcher, command)
                                              : LaunchLine{.programs = {{}}, .labels = hydra_labels()};
  JobPlan plan{{}, step.run_id, launcher != nullptr, open_mpi_labels(), line.merges_output};
  plan.labels.insert(plan.labels.end(), line.labels.begin(), line.labels.end());
  auto program = line.programs.begin();
  for (std::size_t index = 0; index < command.size(); ++index) {
    if (program != line.programs.end() && program->index == index) {
      const Command words = exec_words(step, program++->search);
      plan.command.insert(plan.command.end(), words.begin(), words.end());
    }
    if (!line.taken_over.contains(index)) plan.command.push_back(command[index]);
  }
  return plan;
}

}  // namespace mpimedic::launch
