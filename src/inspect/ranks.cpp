#include "inspect/ranks.hpp"

#include <algorithm>
#include <set>

#include "launch/system/process_tree.hpp"
#include "launch/system/text.hpp"
#include "record/built_in_mpi.hpp"
#include "record/settings.hpp"
#include "record/watchdog_question.hpp"

namespace mpimedic::inspect {
namespace {

using record::Ancestor;

// In the order of record::variable::rank.
constexpr std::array size_variables{"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "JSM_NAMESPACE_SIZE", "FLUX_JOB_SIZE",
                                    "SLURM_STEP_NUM_TASKS"};

std::vector<std::string> strings_in(pid_t process, const char* file) {
  const std::string bytes = record::read_file(record::process_directory(process) + file);
  std::vector<std::string> strings;
  record::for_each_piece(bytes, {"\0", 1}, [&](std::string_view piece) { strings.emplace_back(piece); });
  strings.pop_back();
  return strings;
}

template <class Names>
std::optional<int> first_number(const Variables& variables, const Names& names) {
  for (const char* name : names) {
    if (const auto number = launch::parse_number<int>(variables(name))) return number;
  }
  return std::nullopt;
}

bool is_among(const std::vector<std::string>& words, std::string_view word) {
  return std::ranges::find(words, word) != words.end();
}

bool is_in_slurm_job(const Search& search, pid_t process, const Variables& variables) {
  if (search.job.empty()) return false;
  if (variables("SLURM_JOB_ID") == search.job)
    return search.step.empty() || is_among(search.step, variables("SLURM_STEP_ID"));
  return search.step.empty() &&
         record::contains(record::read_file(record::process_directory(process) + "/cgroup"),
                          "/job_" + search.job + "/");
}

bool is_daemon_meant(const Search& search, const Ancestor& process) {
  return !search.daemon.empty() && process.is_launcher() &&
         std::ranges::any_of(command_of(process.id),
                             [&](const std::string& word) { return is_among(search.daemon, word); });
}

// Parents come before their children.
std::vector<record::ProcessStatus> processes_meant(const Search& search) {
  std::set<pid_t> roots;
  if (search.root) roots.insert(*search.root);
  std::vector<record::ProcessStatus> meant;
  std::vector<record::ProcessStatus> all = launch::descendants_of(0);
  for (record::ProcessStatus& status : all) {
    const pid_t id = status.process.id;
    bool is_meant = roots.contains(id) || roots.contains(status.parent);
    if (!is_meant && !search.root) {
      const Variables variables(id);
      is_meant = is_in_slurm_job(search, id, variables) ||
                 is_daemon_meant(search, record::described(status)) ||
                 (!search.launch.empty() && first_number(variables, record::variable::rank) &&
                  is_among(search.launch, record::launch_name(record::ancestors_of(id), variables)));
    }
    if (!is_meant || status.has_ended || id == getpid()) continue;
    roots.insert(id);
    meant.push_back(std::move(status));
  }
  return meant;
}

// A rank's variables are also those of its wrappers and its children.
enum class Claim : std::uint8_t { none, wrapper, mpi, guard };

Claim claim_of(const Ancestor& process, bool has_rank) {
  if (process.is_launcher() || process.name == "mpimedic") return Claim::none;
  if (record::watchdog_of(process.id)) return Claim::guard;
  if (process.has_mpi() || (has_rank && record::has_mpi_built_in((process.directory + "/exe").c_str())))
    return Claim::mpi;
  return has_rank ? Claim::wrapper : Claim::none;
}

struct Candidate {
  Claim claim = Claim::none;
  LocalRank local{};
  bool is_numbered = false;  // by a launcher
};

Candidate candidate_of(const record::ProcessStatus& status, const Ancestor& process) {
  const Variables variables(process.id);
  // A batch script has a rank's variable too, and so has all that it starts.
  const bool is_batch = !variables("SLURM_JOB_ID").empty() && variables("SLURM_STEP_ID").empty();
  const std::vector<Ancestor> ancestors = record::ancestors_of(process.id);
  const std::string launch = record::launch_name(ancestors, variables);
  const std::optional<int> rank =
      is_batch && launch.empty() ? std::nullopt : first_number(variables, record::variable::rank);
  const Claim claim = claim_of(process, rank.has_value());
  if (claim == Claim::none || (claim != Claim::guard && record::is_child_of_rank(ancestors))) return {};

  const bool is_alone = !rank && !process.executable.empty();
  return {claim,
          {status.process, rank.value_or(is_alone ? 0 : -1),
           rank ? first_number(variables, size_variables).value_or(0) : 0,
           is_alone ? "process " + std::to_string(process.id) : launch},
          rank.has_value()};
}

}  // namespace

Variables::Variables(pid_t process) {
  for (const std::string& entry : strings_in(process, "/environ")) {
    const auto [name, value] = record::assignment_in(entry);
    values_.try_emplace(std::string(name), value);
  }
}

std::string_view Variables::operator()(const char* name) const {
  const auto found = values_.find(name);
  return found != values_.end() ? found->second : std::string_view();
}

launch::Command command_of(pid_t process) { return strings_in(process, "/cmdline"); }

Found find_ranks(const Search& search) {
  Found found;
  std::map<std::tuple<std::string, int, pid_t>, std::pair<Claim, LocalRank>> best;
  for (const record::ProcessStatus& status : processes_meant(search)) {
    const Ancestor process = record::described(status);
    if (process.name == "srun" && record::process_status(status.parent).value_or(status).name != "srun")
      found.sruns.push_back(process.id);
    if (record::is_listed(status.name, "ssh rsh")) found.shells.push_back(process.id);
    auto [claim, local, is_numbered] = candidate_of(status, process);
    if (claim == Claim::none && process.executable.empty()) ++found.unreadable;
    if (claim == Claim::none) continue;
    // Of the wrappers the innermost counts, and of the others the outermost.
    auto& [strongest, chosen] = best[{local.launch, local.rank, is_numbered ? 0 : process.id}];
    if (claim < strongest || (claim == strongest && claim != Claim::wrapper)) continue;
    strongest = claim;
    chosen = std::move(local);
  }
  // A step of Slurm may be a shell, or a launcher's daemon.
  std::set<std::string> with_mpi;
  for (const auto& [key, one] : best) {
    if (one.first != Claim::wrapper) with_mpi.insert(one.second.launch);
  }
  for (const auto& [key, one] : best) {
    if (with_mpi.contains(one.second.launch)) found.ranks.push_back(one.second);
  }
  return found;
}

Search search_from(pid_t process) {
  const std::optional<record::ProcessStatus> status = record::process_status(process);
  if (!status || claim_of(record::described(*status), false) == Claim::none) return {.root = process};
  const Variables variables(process);
  const std::vector<Ancestor> ancestors = record::ancestors_of(process);
  for (const Ancestor& above : ancestors) {
    if (above.is_mpiexec() || above.is_named({"orterun", "prterun"})) return {.root = above.id};
    if (above.name == "slurmstepd" && !variables("SLURM_STEP_ID").empty())
      return {.job = std::string(variables("SLURM_JOB_ID")),
              .step = {std::string(variables("SLURM_STEP_ID"))}};
  }
  const std::string launch = record::launch_name(ancestors, variables);
  return launch.empty() ? Search{.root = process} : Search{.launch = {launch}};
}

}  // namespace mpimedic::inspect
