#include "inspect/node.hpp"

#include <fmt/core.h>
#include <sys/resource.h>

#include <future>

#include "inspect/guards.hpp"
#include "inspect/observer.hpp"
#include "launch/process/record_filter.hpp"
#include "launch/system/program_output.hpp"
#include "launch/watch/stack_records.hpp"

namespace mpimedic::inspect {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds visit_patience{20'000};
constexpr std::size_t most_visit_bytes = std::size_t{1} << 30;

// Each rank keeps its program and a few libraries open.
void allow_many_files() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

std::string lines_of_ranks(const std::vector<LocalRank>& ranks, milliseconds time) {
  if (ranks.empty()) return {};
  allow_many_files();
  const std::vector<diagnose::Snapshot> snapshots = observe(ranks, time);
  std::vector<pid_t> to_ask;
  for (const diagnose::Snapshot& snapshot : snapshots) {
    if (snapshot.pid != 0 && snapshot.change != record::Change::place &&
        snapshot.activity != record::Activity::stopped)
      to_ask.push_back(snapshot.pid);
  }
  std::map<pid_t, std::vector<std::string>> answers = ask_guards(to_ask);

  std::string lines;
  for (std::size_t i = 0; i < ranks.size(); ++i) {
    const std::uint64_t launch = std::hash<std::string>()(ranks[i].launch);
    int rank = ranks[i].rank;
    for (std::string& body : answers[ranks[i].process.id]) {
      if (const auto parsed = launch::parse_record(body)) rank = parsed->rank;
      // The launch goes by our key, which unguarded ranks have too. Of a repeated key the first counts.
      body.insert(std::min(body.find(' '), body.size()), fmt::format(" launch={}", launch));
      lines += launch::record_start(record_id) + body + '\n';
    }
    if (snapshots[i].pid != 0 && rank >= 0)
      lines += launch::snapshot_lines(record_id, rank, {launch}, snapshots[i], ranks[i].size);
  }
  return lines;
}

}  // namespace

std::string note_line(std::string_view text) {
  return std::string(record::OutputLine(record_id, -1, {}, record::event::Note{.text = text}).view());
}

std::string survey_by(const Visit& visit, std::int64_t watch_ms) {
  const launch::ProgramOutput output =
      launch::output_of(visit.command, milliseconds(watch_ms) + visit_patience, most_visit_bytes);
  if (output.succeeded) return output.text;
  std::string_view reason = "there was no answer";
  for (const std::string_view line : record::split(output.text, "\r\n")) {
    if (!line.empty() && !line.starts_with(record::marker)) reason = line;
  }
  return output.text + '\n' + note_line(fmt::format("could not reach {}: {}", visit.nodes, reason));
}

std::string survey_node(const Search& search, bool follows_srun) {
  Found found = find_ranks(search);
  if (!follows_srun) found.sruns.clear();
  std::vector<std::string> notes;
  std::vector<std::future<std::string>> others;
  for (const Visit& visit : visits_beyond(found, search.watch_ms, notes))
    others.push_back(std::async(std::launch::async, survey_by, visit, search.watch_ms));
  if (found.unreadable > 0 && found.ranks.empty() && others.empty()) {
    notes.push_back(fmt::format(
        "on {}, you lack the permission to look at {} of the job; the job's user or root can inspect it",
        record::host_name(), found.unreadable == 1 ? "a process" : "processes"));
  }

  std::string lines = lines_of_ranks(found.ranks, milliseconds(search.watch_ms));
  for (const std::string& note : notes) lines += note_line(note);
  for (std::future<std::string>& other : others) lines += other.get();
  return lines;
}

}  // namespace mpimedic::inspect
