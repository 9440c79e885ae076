#include "check/launches/launcher.hpp"

#include <fmt/core.h>

#include "check/leftovers.hpp"
#include "check/parts.hpp"
#include "check/step/step.hpp"
#include "check/step/tasks.hpp"
#include "launch/line/job_plan.hpp"
#include "launch/line/launch_line.hpp"
#include "launch/line/launcher_identity.hpp"
#include "launch/line/spectrum.hpp"
#include "launch/process/output_sample.hpp"
#include "launch/process/record_filter.hpp"
#include "launch/system/text.hpp"
#include "launch/system/warden.hpp"

namespace mpimedic::check {
namespace {

using launch::Command;

constexpr std::chrono::seconds time_to_end{5};

// The scout cannot follow a program into these, and the program would then do all its work.
constexpr std::string_view container_runtimes =
    "apptainer singularity docker podman podman-hpc shifter enroot ch-run sarus";

// The variables go to the launcher, which may need them itself, and to each rank, since it may not pass them
// on.
void add_to_task(const Changes& changes, Task& task) {
  for (const Change& change : changes) {
    if (change.kind == Change::Kind::set) task.changes.push_back({.set = {change.name + '=' + change.value}});
    if (change.kind == Change::Kind::unset) task.changes.push_back({.unset = {change.name}});
    if (change.kind == Change::Kind::limit)
      task.changes.push_back({.limit = {change.name + '=' + change.value}});
    if (change.kind == Change::Kind::romio_hint) task.hints += change.name + ' ' + change.value + '\n';
  }
}

int become_launcher(const Command& command, const Changes& changes, int input, int output) {
  // Away from the terminal, whose Ctrl-C a launcher would count on top of our own request.
  setsid();
  dup2(input, STDIN_FILENO);
  dup2(output, STDOUT_FILENO);
  dup2(output, STDERR_FILENO);
  // Open MPI would wait for seconds between its SIGTERM and its SIGKILL.
  setenv("OMPI_MCA_odls_base_sigkill_timeout", "0", 0);
  setenv("PRTE_MCA_odls_base_sigkill_timeout", "0", 0);
  for (const Change& change : changes) {
    if (change.kind == Change::Kind::set) setenv(change.name.c_str(), change.value.c_str(), 1);
    if (change.kind == Change::Kind::unset) unsetenv(change.name.c_str());
    if (change.kind == Change::Kind::limit) set_limit(change.name, change.value);
  }
  return launch::become_program(command.front(), command);
}

}  // namespace

Launcher::Launcher(const Command& command, TimeLimits limits)
    : prefix_(launch::words_before_launcher(command)),
      command_(command.begin() + std::ssize(prefix_), command.end()),
      grammar_(launch::identify_launcher(command_.front())),
      path_(launch::launcher_path(command_, grammar_)),
      limits_(limits) {
  if (!launch::find_program(command_.front()))
    throw launch::Failure(launch::start_failure_text(command_.front(), ENOENT));
  launch::LaunchLine line{.programs = {{}}, .labels = {}};
  if (grammar_ != nullptr) line = launch::parse_launch_line(*grammar_, command_, command_.front());
  has_program_ = !line.programs.empty() || !line.job_files.empty();
  if (!line.errors_diverted_by.empty()) {
    throw launch::Failure(
        fmt::format("'{}' sends the ranks' standard error elsewhere, but `check` reads its results from "
                    "there; leave it out",
                    line.errors_diverted_by));
  }
  for (const launch::ProgramWord& program : line.programs) {
    if (!launch::is_listed(launch::file_name(command_[program.index]), container_runtimes)) continue;
    throw launch::Failure(
        fmt::format("`check` cannot follow the program into {}; run `mpimedic check` inside the container",
                    command_[program.index]));
  }
}

void Launcher::add_program(const Command& program) {
  command_.insert(command_.end(), program.begin(), program.end());
}

Launched Launcher::launch(Task task, const Changes& changes, const Listener& listener) {
  Command command = command_;
  const launch::Grammar* grammar = grammar_;
  for (const Change& change : changes) {
    if (change.kind == Change::Kind::spectrum_gpu)
      command = launch::with_spectrum_flags(command, *grammar, launch::SpectrumFlag::gpu);
    if (change.kind == Change::Kind::launcher_option) command.insert(command.begin() + 1, change.value);
    if (change.kind == Change::Kind::launcher) {
      command = {change.name, "-n", change.value, probe_program()};
      grammar = launch::identify_launcher(change.name);
    }
  }
  add_to_task(changes, task);
  launch::ExecStep step{launch::own_executable(), {}, launch::random_name()};
  step.verb = Message(task).words();
  step.verb.insert(step.verb.begin(), step_verb);
  launch::JobPlan plan = launch::plan_job(command, grammar, step);
  plan.command.insert(plan.command.begin(), prefix_.begin(), prefix_.end());

  ++launches_;
  Leftovers leftovers;
  // It stays open: Hydra dies of SIGPIPE if it passes the end of the input on to ranks that have gone.
  const launch::Channel input = launch::open_pipe();
  launch::Channel output = launch::open_pipe();
  launch::Warden job(
      [&] { return become_launcher(plan.command, changes, input.reader.get(), output.writer.get()); },
      time_to_end);
  output.writer = {};

  Next wanted = Next::go_on;
  // The steps keep the finer limits.
  const auto longest_silence = limits_.launch + 6 * limits_.cell;
  Clock::time_point deadline = Clock::now() + limits_.launch;
  Assembler assembler;
  launch::OutputSample sample;
  launch::RecordFilter filter({plan.run_id, plan.labels, [&](std::string_view bytes) { sample.add(bytes); }},
                              [&](const launch::RankRecord& record) {
                                const std::optional<Message> message = assembler.add(record);
                                if (!message) return std::string();
                                leftovers.hear(*message);
                                wanted = std::max(wanted, listener(record.rank, *message));
                                deadline = Clock::now() +
                                           (wanted == Next::go_on ? longest_silence : 2 * time_to_end);
                                if (wanted == Next::end_it) job.ask_to_end();
                                return std::string();
                              });
  std::string unused;
  std::array<char, 1 << 16> block;
  bool was_silent = false;
  for (ssize_t got = 1; got > 0; unused.clear()) {
    if (waiter_.wait({output.reader.get()}, deadline) < 0) {
      was_silent = true;
      job.ask_to_end();
      break;
    }
    got = read(output.reader.get(), block.data(), block.size());
    if (got > 0) filter.feed({block.data(), static_cast<std::size_t>(got)}, unused);
  }
  filter.release(unused);
  const int status = job.wait();
  const double seconds = std::chrono::duration<double>(limits_.launch).count();
  return {sample.text(), status == 0 && !was_silent, was_silent,
          was_silent ? fmt::format("said nothing for {:g} s", seconds) : ending_text(status)};
}

}  // namespace mpimedic::check
