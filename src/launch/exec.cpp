#include "launch/exec.hpp"

#include <fmt/core.h>

#include <cstdlib>
#include <filesystem>

#include "launch/line/job_plan.hpp"
#include "launch/process/job_process.hpp"
#include "launch/rank/container.hpp"
#include "launch/rank/forwarder.hpp"
#include "launch/rank/keeper.hpp"
#include "launch/rank/rank_output.hpp"
#include "launch/rank/stack_fix.hpp"
#include "launch/run.hpp"
#include "launch/system/failure.hpp"
#include "launch/system/preload.hpp"
#include "launch/system/program_search.hpp"
#include "launch/system/shell_quote.hpp"
#include "launch/system/text.hpp"
#include "record/escape.hpp"
#include "record/keeper_socket.hpp"

namespace mpimedic::launch {
namespace {

void export_settings(const GuardOptions& options, const Insertion& insertion) {
  for (const auto& [name, value] : spelt_options(options)) setenv(name.variable, value.c_str(), 1);
  if (!insertion.run_id.empty()) setenv(record::variable::run_id, insertion.run_id.c_str(), 1);
  // An inherited one is that of an outer job.
  unsetenv(record::variable::launcher);
  if (!insertion.launcher.empty()) setenv(record::variable::launcher, insertion.launcher.c_str(), 1);
}

// Absolute, since the program may change its directory before it crashes.
void export_rules(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    const std::string absolute = std::filesystem::absolute(path);
    if (contains(absolute, ":")) {
      throw Failure(
          fmt::format("`exec` passes {} on in {}, which cannot hold the colon in '{}'; use a link to it",
                      option::rules.flag, option::rules.variable, absolute));
    }
    const std::string_view before = environment_value(option::rules.variable);
    setenv(option::rules.variable, fmt::format("{}{}{}", before, before.empty() ? "" : ":", absolute).c_str(),
           1);
  }
}

// The records of a spawned process pass through the launcher, so it gets no id that only this rank's own
// supervisor listens for. That one has set the variable before it inserts an `exec`.
void export_step(const GuardOptions& options, const Insertion& insertion) {
  const bool inserted = !insertion.run_id.empty();
  const std::string run_id(inserted ? insertion.run_id : environment_value(record::variable::run_id));
  // Without a launcher in `run`'s line, a script has started it, and may have redirected it.
  const bool errors_elsewhere =
      insertion.errors_elsewhere || (insertion.launcher.empty() && !record::link_contact(run_id).empty());
  std::string words;
  for (const std::string& word : step_words({.executable = own_executable(),
                                 .guard = options,
                                 .run_id = run_id,
                                 .errors_elsewhere = errors_elsewhere}))
    words += (words.empty() ? "" : " ") + record::escaped(word);
  setenv(record::variable::exec_step, words.c_str(), inserted ? 0 : 1);
}

void export_ways_to_run(const Insertion& insertion) {
  if (const std::string contact(record::link_contact()); !contact.empty())
    setenv(record::variable::link, contact.c_str(), 1);
  if (insertion.run_id.empty()) return;
  unsetenv(record::variable::run_stream);
  if (!insertion.errors_elsewhere) {
    setenv(record::variable::run_stream, std::string(record::standard_error_identity().view()).c_str(), 1);
  } else if (record::link_contact().empty()) {
    // The launcher has not passed the environment on, so there is none.
    unsetenv(record::variable::run_id);
  }
}

// The user has written `mpimedic exec` where `run` puts it too.
bool is_another_exec(const std::string& file, const Command& command) {
  std::error_code ignored;
  return command.size() > 1 && command[1] == "exec" &&
         std::filesystem::equivalent(file, own_executable(), ignored);
}

}  // namespace

std::string report_of_rank(std::string name, int rank) {
  constexpr std::string_view placeholder = "%r";
  if (!contains(name, placeholder)) return rank == 0 ? name : "";
  for (std::size_t at = 0; (at = name.find(placeholder, at)) != std::string::npos;) {
    name.replace(at, placeholder.size(), std::to_string(rank));
  }
  return name;
}

int exec_rank(const Command& command, const Options& options, const Insertion& insertion) {
  export_rules(options.rules);
  if (!options.dry_run) export_step(options.guard, insertion);
  if (insertion.run_id.empty() && !options.dry_run && (!options.report.empty() || options.require_gpu)) {
    Options own = options;
    own.rules.clear();
    own.report = report_of_rank(options.report, rank_from_launcher().value_or(0));
    return supervise_rank(command, own);
  }

  export_settings(options.guard, insertion);
  export_ways_to_run(insertion);
  prepare_for_guard();
  if (options.dry_run) {
    print_command(plan_container(command).value_or(ContainerPlan{command}).command);
    return 0;
  }
  const std::string file = find_program(command.front(), insertion.search).value_or(command.front());
  if (is_another_exec(file, command)) execute(file, command);
  reserve_standard_descriptors();
  Descriptor listener = is_under_run() ? listen_as_keeper() : Descriptor();
  if (options.guard.fix.value_or(false)) fix_stack();

  // The runtime passes LD_PRELOAD on, to an image in which that path is missing or cannot be loaded.
  const std::optional<ContainerPlan> container = plan_container(command);
  if (!container) preload_guard();
  if (container && !container->note.empty()) write_record(event::Note{.text = container->note});
  return keep_rank(file, container ? container->command : command, std::move(listener));
}

}  // namespace mpimedic::launch
