#include "launch/line/job_plan.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "launch/line/job_file.hpp"
#include "launch/line/launch_line.hpp"
#include "launch/line/line_label.hpp"
#include "launch/line/spectrum.hpp"
#include "launch/system/program_search.hpp"

namespace mpimedic::launch {
namespace {

Command exec_words(const ExecStep& step, const Grammar* launcher, const ProgramSearch& search) {
  Command words = step_words(step);
  const auto add = [&words](const char* flag, const auto& value) {
    words.push_back(fmt::format("{}={}", flag, value));
  };
  if (launcher != nullptr && launcher->copies_program) {
    words.insert(words.begin() + 2, fmt::format("{}={}", flag::installed_as, step.executable));
  }
  if (!step.launcher.empty()) add(flag::launcher, step.launcher);
  if (!search.before_path.empty()) add(flag::search_first, search.before_path);
  if (search.then_working_directory) words.emplace_back(flag::search_here);
  words.emplace_back("--");
  return words;
}

JobPlan insert_step(const Command& command, const Grammar* launcher, const ExecStep& step) {
  // A bare program may be a script that starts a launcher, with options that we never see.
  LaunchLine line{.programs = {{}}, .labels = {script_labels.begin(), script_labels.end()}};
  std::vector<JobFile> files;
  if (launcher != nullptr) {
    line = parse_launch_line(*launcher, command, command.front());
    for (const OptionValue& name : line.job_files) {
      files.push_back(JobFile::read(*launcher, name.role, std::string(name.in(command))));
      files.back().tell_output(line);
    }
  }
  JobPlan plan{
      {}, step.run_id, launcher != nullptr, open_mpi_labels(), line.merges_output, line.errors_diverted_by};
  plan.labels.insert(plan.labels.end(), line.labels.begin(), line.labels.end());

  ExecStep inserted = step;
  inserted.errors_elsewhere = step.has_link && !line.errors_diverted_by.empty();
  const auto words_for = [&](const ProgramSearch& search) { return exec_words(inserted, launcher, search); };

  // Also a file without programs is copied, since it may be a pipe that we have emptied.
  Command words = command;
  for (std::size_t i = 0; i < files.size(); ++i) {
    plan.files.push_back(std::make_shared<TemporaryFile>(files[i].with_step(words_for), step.copies_folder));
    words[line.job_files[i].index].replace(line.job_files[i].offset, std::string::npos,
                                           plan.files.back()->path());
  }

  auto program = line.programs.begin();
  for (std::size_t index = 0; index < words.size(); ++index) {
    if (program != line.programs.end() && program->index == index) {
      const Command before = words_for(program++->search);
      plan.command.insert(plan.command.end(), before.begin(), before.end());
    }
    if (!line.taken_over.contains(index)) plan.command.push_back(words[index]);
  }
  return plan;
}

}  // namespace

Command step_words(const ExecStep& step) {
  Command words{step.executable};
  words.insert(words.end(), step.verb.begin(), step.verb.end());
  if (!step.run_id.empty()) words.push_back(fmt::format("{}={}", flag::run_id, step.run_id));
  if (step.errors_elsewhere) words.emplace_back(flag::errors_elsewhere);
  for (const auto& [name, value] : spelt_options(step.guard))
    words.push_back(fmt::format("{}={}", name.flag, value));
  return words;
}

std::string launcher_path(const Command& command, const Grammar* launcher) {
  const std::optional<std::string> file = launcher != nullptr ? find_program(command.front()) : std::nullopt;
  std::error_code ignored;
  return file ? std::filesystem::absolute(*file, ignored).lexically_normal().native() : "";
}

JobPlan plan_job(const Command& command, const Grammar* launcher, const ExecStep& step) {
  if (launcher == nullptr || !is_spectrum(*launcher) || step.spectrum == SpectrumFlags::unchanged) {
    return insert_step(command, launcher, step);
  }
  const SpectrumChoice choice =
      choose_spectrum_flag(command, *launcher, step.guard.gpu.value_or(record::GpuMode::automatic),
                           step.spectrum == SpectrumFlags::by_mode);
  JobPlan plan = insert_step(with_spectrum_flags(command, *launcher, choice.flag), launcher, step);
  plan.note = choice.note;
  return plan;
}

}  // namespace mpimedic::launch
