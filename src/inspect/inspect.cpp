#include "inspect/inspect.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "diagnose/hang/suspects.hpp"
#include "diagnose/job/giving_up.hpp"
#include "inspect/node.hpp"
#include "launch/process/record_filter.hpp"
#include "launch/system/failure.hpp"
#include "launch/watch/fold.hpp"
#include "launch/watch/site_lookup.hpp"

namespace mpimedic::inspect {
namespace {

using launch::Failure;

constexpr std::size_t most_notes = 8;

std::string survey_slurm_job(const Search& search) {
  const launch::SlurmAnswer answer = launch::ask_slurm(search.job);
  if (!answer.job) throw Failure(answer.why_not);
  const launch::SlurmJob& job = *answer.job;
  if (job.state != "RUNNING") {
    throw Failure(fmt::format("job {} is {}, so there is nothing to inspect{}", job.id, job.state,
                              record::is_listed(job.state, "PENDING CONFIGURING SUSPENDED")
                                  ? ""
                                  : "; try `mpimedic explain --job " + job.id + '`'));
  }
  std::string lines = survey_by(visit_by_slurm(job, search), search.watch_ms);
  if (record::contains(lines,
                       launch::record_start(record_id) + std::string(record::event::Snapshot::event_name)))
    return lines;
  // A site may allow no second step, and this node may be one of the job's.
  Search here = search;
  here.job = job.raw_id;
  return lines + survey_node(here, false);
}

std::string survey(const Request& request) {
  const std::optional<record::ProcessStatus> status =
      request.process ? record::process_status(*request.process) : std::nullopt;
  if (request.process && (!status || status->has_ended)) {
    throw Failure(fmt::format("there is no process {} on {}; for a Slurm job, use --job ID", *request.process,
                              record::host_name()));
  }
  Search search = request.process ? search_from(*request.process) : Search{.job = request.job};
  search.watch_ms = request.watch.count();
  return search.job.empty() ? survey_node(search, true) : survey_slurm_job(search);
}

InspectedLaunch judge(const launch::Fold& fold, std::chrono::milliseconds watched,
                      std::vector<std::string>& notes) {
  diagnose::HangFacts facts = fold.positions().facts();
  for (const auto& [rank, position] : facts.positions) {
    const auto world = std::ranges::find(position.memberships, record::world_id, &diagnose::Membership::comm);
    if (world != position.memberships.end()) facts.world_size = world->size;
  }
  std::set<std::string> hosts;
  std::set<std::string> obstacles;
  for (const auto& [rank, snapshot] : facts.snapshots) {
    hosts.insert(snapshot.host);
    if (!snapshot.obstacle.empty() && snapshot.place().empty()) obstacles.insert(snapshot.obstacle);
  }
  InspectedLaunch launch{facts.snapshots.size(), hosts.size(),
                         judge_inspection(facts, watched, launch::local_site_lookup()), merged_stacks(facts)};
  if (std::optional<diagnose::Finding>& finding = launch.verdict.finding)
    finding = with_last_words(*finding, facts, fold.facts(), launch::local_site_lookup());
  // A finding tells of them itself.
  if (launch.verdict.finding) obstacles.clear();
  for (const std::string& obstacle : obstacles)
    notes.push_back("some stacks could not be taken: " + obstacle);
  if (std::ssize(facts.snapshots) < facts.world_size) {
    notes.push_back(
        fmt::format("{} of {} ranks were found; for the others, run `mpimedic inspect` on their nodes, with "
                    "the pid of one of them",
                    facts.snapshots.size(), facts.world_size));
  }
  return launch;
}

}  // namespace

Result inspect_job(const Request& request) {
  Result result;
  std::map<std::uint64_t, launch::Fold> launches;
  const std::string lines = survey(request);
  const std::string start = launch::record_start(record_id);
  for (const std::string_view line : record::split(lines, "\r\n")) {
    const auto parsed = line.starts_with(start) && !record::has_wrong_sum(line)
                            ? launch::parse_record(line.substr(start.size()))
                            : std::nullopt;
    if (!parsed || parsed->rank >= launch::PositionFold::most_ranks) continue;
    if (!parsed->is<record::event::Note>()) {
      launches[parsed->launch].add(*parsed);
    } else if (result.notes.size() < most_notes) {
      result.notes.emplace_back(parsed->text);
    }
  }
  for (const auto& [key, fold] : launches) {
    if (!fold.positions().facts().snapshots.empty())
      result.launches.push_back(judge(fold, request.watch, result.notes));
  }
  if (result.launches.empty()) {
    throw Failure(fmt::format(
        "found no MPI rank {}{}{}",
        request.process ? fmt::format("at or below process {}", *request.process) : "in job " + request.job,
        result.notes.empty() ? "" : "; ", fmt::join(result.notes, "; ")));
  }
  std::ranges::stable_partition(result.launches,
                                [](const InspectedLaunch& one) { return one.verdict.finding.has_value(); });
  return result;
}

int serve_node(const launch::Command& words) {
  launch::write_all(
      STDOUT_FILENO,
      survey_node(record::read_fields<Search>(fmt::format("{}", fmt::join(words, " "))), false));
  return 0;
}

}  // namespace mpimedic::inspect
