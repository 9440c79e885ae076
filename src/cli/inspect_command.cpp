#include "cli/inspect_command.hpp"

#include <fmt/core.h>

#include "cli/command_line.hpp"
#include "cli/console.hpp"
#include "diagnose/finding_text.hpp"
#include "diagnose/report.hpp"
#include "diagnose/wording.hpp"
#include "inspect/inspect.hpp"
#include "launch/system/text.hpp"
#include "launch/watch/adviser.hpp"

namespace mpimedic::cli {
namespace {

constexpr std::chrono::seconds usual_watch{3}, long_watch{60};
constexpr launch::OptionName slurm_job_option{"--job", "MPIMEDIC_JOB"};
// A sweep may run hundreds of small launches side by side.
constexpr std::size_t most_launches_shown = 5;

struct InspectArguments {
  inspect::Request request{.watch = usual_watch};
  bool json = false;
};

void add_inspect_options(CommandLine& line, InspectArguments& arguments) {
  line.add_switch(json_option, arguments.json, "Print JSON");
  line.add_value(slurm_job_option, {"ID"}, arguments.request.job, "Inspect this Slurm job, on all its nodes");
  const auto read_watch = [&arguments](std::string_view text, const char* source) {
    const std::optional<std::int64_t> time = record::parse_seconds(text);
    constexpr std::int64_t shortest_ms = 1000, longest_ms = 86'400'000;
    if (!time || *time < shortest_ms || *time > longest_ms)
      throw launch::Failure(
          fmt::format("{} needs a number of seconds from 1 to 86400, not '{}'", source, text));
    arguments.request.watch = std::chrono::milliseconds(*time);
  };
  line.add_reader({"--watch", "MPIMEDIC_WATCH"}, value::seconds, read_watch,
                  "How long a rank must stand still to count as stuck; 3 by default");
}

void choose_job(const CommandLine& line, const std::vector<std::string>& operands,
                inspect::Request& request) {
  if (operands.empty() && !request.job.empty()) return;
  if (operands.size() != 1 || line.was_given(slurm_job_option))
    throw launch::Failure("inspect needs either the pid of a job's launcher or script, or --job ID");
  request.job.clear();
  request.process = launch::parse_number<pid_t>(operands.front());
  if (request.process.value_or(0) <= 0)
    throw launch::Failure(fmt::format("'{}' is not a process id; `pgrep -a mpiexec` shows that of a launcher",
                                      operands.front()));
}

std::vector<diagnose::Finding> complete_findings(inspect::Result& result, const inspect::Request& request) {
  launch::Adviser adviser;
  std::vector<diagnose::Finding> findings;
  for (inspect::InspectedLaunch& launch : result.launches) {
    std::optional<diagnose::Finding>& finding = launch.verdict.finding;
    if (!finding) continue;
    if (launch.nodes == 1 && result.notes.empty()) finding->signs.emplace_back("one-node");
    adviser.complete(*finding);
    finding->confirm.clear();
    if (finding->confidence == diagnose::Confidence::possible && request.watch < long_watch) {
      finding->confirm =
          fmt::format("mpimedic inspect --watch {} {}", long_watch.count(),
                      request.process ? std::to_string(*request.process) : "--job " + request.job);
    }
    if (result.launches.size() > 1) finding->launch = static_cast<int>(findings.size()) + 1;
    findings.push_back(*finding);
  }
  return findings;
}

std::string inspection_text(const inspect::Result& result) {
  std::string text;
  for (const inspect::InspectedLaunch& launch :
       std::span(result.launches).first(std::min(result.launches.size(), most_launches_shown))) {
    text += fmt::format("{}{} on {}", text.empty() ? "" : "\n", diagnose::counted(launch.ranks, "rank"),
                        diagnose::counted(launch.nodes, "node"));
    text += launch.verdict.finding ? ":\n" + diagnose::findings_text({*launch.verdict.finding}, "")
                                   : fmt::format(": {}\n{}", diagnose::printable(launch.verdict.summary),
                                                 diagnose::stacks_text(launch.stacks));
  }
  if (result.launches.size() > most_launches_shown)
    text +=
        fmt::format("\nand {} more of the job's launches\n", result.launches.size() - most_launches_shown);
  return text;
}

int carry_out_inspection(const std::vector<std::string>& words) {
  InspectArguments arguments;
  CommandLine line(inspect_help);
  add_inspect_options(line, arguments);
  std::vector<std::string> operands;
  if (const std::optional<std::string> reply = line.parse_with_files(words, operands)) {
    print(*reply);
    return nothing_wrong;
  }
  choose_job(line, operands, arguments.request);

  inspect::Result result = inspect::inspect_job(arguments.request);
  const std::vector<diagnose::Finding> findings = complete_findings(result, arguments.request);
  const inspect::InspectedLaunch& first = result.launches.front();
  print(arguments.json
            ? diagnose::inspection_json(findings, first.stacks, first.verdict.summary, result.notes)
            : inspection_text(result));
  for (const std::string& note : result.notes) warn(note);
  if (!findings.empty()) return found_something;
  const auto is_undecided = [](const inspect::InspectedLaunch& launch) {
    return launch.verdict.is_undecided;
  };
  return std::ranges::any_of(result.launches, is_undecided) ? could_not_do_it : nothing_wrong;
}

}  // namespace

int inspect_job(const std::vector<std::string>& words) {
  return status_of([&] { return carry_out_inspection(words); });
}

CommandManual inspect_manual() {
  InspectArguments arguments;
  CommandLine line(inspect_help);
  add_inspect_options(line, arguments);
  return line.manual();
}

}  // namespace mpimedic::cli
