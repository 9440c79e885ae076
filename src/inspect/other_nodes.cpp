#include "inspect/other_nodes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "launch/line/installation.hpp"
#include "launch/system/preload.hpp"
#include "launch/system/program_output.hpp"
#include "launch/system/shell_quote.hpp"
#include "launch/system/text.hpp"

namespace mpimedic::inspect {
namespace {

using namespace std::chrono_literals;
using launch::Command;

Command node_command(const Search& search) {
  std::string fields;
  record::write_fields(fields, search);
  Command command{launch::own_executable(), std::string(node_verb)};
  for (const std::string_view word : record::split(std::string_view(fields).substr(1), " "))
    command.emplace_back(word);
  return command;
}

std::string_view short_host(std::string_view name) { return name.substr(0, name.find('.')); }

void add_slurm_visits(const std::vector<pid_t>& sruns, std::int64_t watch_ms, std::vector<Visit>& visits,
                      std::vector<std::string>& notes) {
  if (sruns.empty()) return;
  Command question{"scontrol", "show", "step"};
  if (const std::string job(Variables(sruns.front())("SLURM_JOB_ID")); !job.empty()) question.push_back(job);
  const launch::ProgramOutput answer = launch::output_of(question, 10s, 64 << 20);
  const std::string host = record::host_name();
  std::map<std::string, std::vector<std::string>> steps_by_job;
  for (const launch::SlurmStep& step : launch::parse_steps(answer.text)) {
    if (short_host(step.srun_host) == short_host(host) &&
        std::ranges::count(sruns, launch::parse_number<pid_t>(step.srun_pid)) > 0)
      steps_by_job[step.job].push_back(step.number);
  }
  if (steps_by_job.empty())
    notes.push_back(fmt::format(
        "Slurm knows no step of the srun with pid {}; it may still be waiting for its nodes", sruns.front()));
  for (const auto& [id, steps] : steps_by_job) {
    const launch::SlurmAnswer job = launch::ask_slurm(id);
    if (job.job) visits.push_back(visit_by_slurm(*job.job, {.watch_ms = watch_ms, .step = steps}));
    if (!job.job) notes.push_back(job.why_not);
  }
}

// The words up to the host's name. The program may be a script, whose interpreter then comes first.
Command way_to_host(const Command& words) {
  constexpr std::string_view options_with_value = "BbcDEeFIiJLlmOoPpQRSWw";
  auto word = std::ranges::find_if(
      words, [](const std::string& one) { return record::is_listed(record::file_name(one), "ssh rsh"); });
  if (word == words.end()) return {};
  for (++word; word < words.end() && word->starts_with('-'); ++word) {
    if (word->find_first_of(options_with_value) == word->size() - 1 && word + 1 != words.end()) ++word;
  }
  return word < words.end() ? Command(words.begin(), word + 1) : Command();
}

// Nothing for an ssh that has not started a launcher's daemon.
std::optional<Visit> visit_by_shell(pid_t shell, Search search) {
  const Command words = command_of(shell);
  Command command = way_to_host(words);
  if (command.empty()) return std::nullopt;
  bool starts_daemon = false;
  std::string_view before;
  for (const std::string& remote : std::span(words).subspan(command.size())) {
    for (const std::string_view word : record::split(remote, " \"'")) {
      if (word.empty()) continue;
      starts_daemon = starts_daemon || record::is_listed(record::file_name(word),
                                                         "hydra_pmi_proxy hydra_bstrap_proxy orted prted");
      if (record::is_listed(before, "--control-port ess_base_jobid ess_base_nspace"))
        search.daemon.emplace_back(word);
      before = word;
    }
  }
  if (!starts_daemon) return std::nullopt;
  Visit visit{command.back(), std::move(command)};
  visit.command.push_back(launch::quoted_for_shell(node_command(search)));
  return visit;
}

}  // namespace

Visit visit_by_slurm(const launch::SlurmJob& job, Search search) {
  search.job = job.raw_id;
  // The variables of an allocation that this shell is in would count as options.
  Command command{"env"};
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view name = record::assignment_in(*entry).name;
    if (record::starts_with_any(name, {"SLURM_", "SRUN_"}) &&
        !record::starts_with_any(name, {"SLURM_CONF", "SLURM_JWT"}))
      command.insert(command.end(), {"-u", std::string(name)});
  }
  command.insert(command.end(),
                 {"srun", "--jobid=" + job.raw_id, "--overlap", "--nodes=" + job.node_count,
                  "--ntasks=" + job.node_count, "--ntasks-per-node=1", "--cpus-per-task=1", "--mem=0",
                  "--gres=none", "--mpi=none", "--cpu-bind=none", "--immediate=10", "--kill-on-bad-exit=0",
                  "--chdir=/", "--quiet", "--job-name=mpimedic-inspect"});
  std::ranges::move(node_command(search), std::back_inserter(command));
  return {"the nodes of job " + job.id, std::move(command)};
}

std::vector<Visit> visits_beyond(const Found& found, std::int64_t watch_ms, std::vector<std::string>& notes) {
  std::vector<Visit> visits;
  add_slurm_visits(found.sruns, watch_ms, visits, notes);
  std::set<std::string> launches;
  for (const LocalRank& rank : found.ranks) {
    if (!rank.launch.empty()) launches.insert(rank.launch);
  }
  std::set<Command> commands;
  for (const pid_t shell : found.shells) {
    std::optional<Visit> visit =
        visit_by_shell(shell, {.watch_ms = watch_ms, .launch = {launches.begin(), launches.end()}});
    if (visit && commands.insert(visit->command).second) visits.push_back(std::move(*visit));
  }
  return visits;
}

}  // namespace mpimedic::inspect
