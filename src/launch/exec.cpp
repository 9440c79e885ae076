#include "launch/exec.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "diagnose/job_facts.hpp"
#include "launch/application_switches.hpp"
#include "launch/failure.hpp"
#include "launch/preload.hpp"
#include "launch/program_search.hpp"
#include "launch/record_filter.hpp"
#include "launch/run.hpp"
#include "launch/text.hpp"
#include "record/format.hpp"

namespace mpimedic::launch {
namespace {

std::optional<int> rank_from_launcher() {
  for (const char* name : record::variable::rank) {
    if (const std::optional<int> rank = parse_number<int>(environment_value(name))) return rank;
  }
  return std::nullopt;
}

void export_settings(const GuardOptions& options, const std::string& run_id) {
  for (const auto& [name, value] : spelt_options(options)) setenv(name.variable, value.c_str(), 1);
  if (!run_id.empty()) setenv(record::variable::run_id, run_id.c_str(), 1);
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

void tell_applications(const GuardOptions& options) {
  if (!record::stages(options.gpu.value_or(record::GpuMode::automatic))) return;
  constexpr int keep_the_users_value = 0;
  for (const auto& [variable, value] : application_switches) setenv(variable, value, keep_the_users_value);
}

// As a record, so that `run` says it once for all ranks.
void report_start_failure(const std::string& run_id, int status, std::string text) {
  std::replace_if(
      text.begin(), text.end(), [](unsigned char byte) { return byte < ' '; }, '?');
  std::string line = fmt::format("{}{} rank={} cause={}{}{}", record_start(run_id), record::event::error,
                                 rank_from_launcher().value_or(-1),
                                 status == exit_status::not_found ? diagnose::cause::program_not_found
                                                                  : diagnose::cause::program_not_executable,
                                 record::text_separator, text);
  line.resize(std::min(line.size(), record::max_line - 1));
  write_all(STDERR_FILENO, line + '\n');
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
  if (insertion.run_id.empty() && (!options.report.empty() || options.require_gpu)) {
    Options own = options;
    own.rules.clear();
    own.report = report_of_rank(options.report, rank_from_launcher().value_or(0));
    return supervise_rank(command, own);
  }

  export_settings(options.guard, insertion.run_id);
  tell_applications(options.guard);
  preload_guard();
  const std::string& name = command.front();
  const int error = execute(find_program(name, insertion.search).value_or(name), command);
  const int status = start_failure_status(error);
  if (insertion.run_id.empty()) throw Failure(start_failure_text(name, error), status);
  report_start_failure(insertion.run_id, status, start_failure_text(name, error));
  return status;
}

}  // namespace mpimedic::launch
