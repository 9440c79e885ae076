#include "launch/watch/launches.hpp"

#include <algorithm>
#include <cstring>

#include "diagnose/crash/crash_finding.hpp"
#include "diagnose/job/first_failure.hpp"
#include "diagnose/job/giving_up.hpp"
#include "record/format.hpp"

namespace mpimedic::launch {
namespace {

constexpr std::size_t most_history_lines = 8;

// By its guards' word. A keeper may speak of the script around it.
bool has_failed(const diagnose::JobFacts& facts) {
  return !facts.deaths.crashes.empty() || facts.deaths.first_abort || facts.unfinished > 0 ||
         (facts.attached == 0 && !facts.errors.empty());
}

std::optional<diagnose::FirstFailure> first_failure_in(const Launch& launch) {
  return diagnose::first_failure(launch.fold.facts(), diagnose::site_as_recorded);
}

// Whatever the job's exit status. A program that leaves without MPI_Finalize may have done its work, unless
// it has left other ranks behind.
bool has_surely_failed(const Launch& launch, bool is_followed) {
  const diagnose::JobFacts facts = launch.fold.facts();
  const std::optional<diagnose::FirstFailure> first = first_failure_in(launch);
  if (first && first->kind != diagnose::FirstFailure::Kind::left_early && (has_failed(facts) || is_followed))
    return true;
  const bool is_cut_short =
      facts.attached == 0 ? facts.reached_init : facts.unfinished > 0 && facts.attached + facts.unseen > 1;
  return is_cut_short && std::ranges::none_of(launch.processes, record::is_running);
}

std::optional<std::string> history_line(const Launch& tool) {
  const diagnose::Deaths deaths = tool.fold.deaths().deaths();
  if (counts_as_launch(tool)) return std::nullopt;
  if (deaths.crashes.empty()) {
    const auto first = deaths.first_abort && !tool.is_child ? first_failure_in(tool) : std::nullopt;
    if (!first) return std::nullopt;
    const std::optional<diagnose::Finding> quoted = diagnose::quoted_finding(deaths, *first);
    return "the job went on after a launch had failed before MPI_Init: " +
           (quoted ? quoted->summary : "a rank " + first->deed);
  }
  const diagnose::Crash& crash = deaths.crashes.front();
  return tool.is_child ? diagnose::child_crash_text(crash.signal, crash.finding.summary)
                       : "the job went on after a crash outside MPI: " + crash.finding.summary;
}

// Of the failures that are left, the earliest is the job's.
void keep_one_cause(std::vector<FailedLaunch>& failed, bool is_script) {
  std::map<const FailedLaunch*, std::uint64_t> times;
  std::vector<const FailedLaunch*> left;
  for (const FailedLaunch& one : failed) {
    if (one.is_outlived) continue;
    left.push_back(&one);
    if (const auto first = first_failure_in(*one.launch)) times[&one] = first->time;
  }
  const auto earliest = std::ranges::min_element(times, {}, [](const auto& entry) { return entry.second; });
  const FailedLaunch* cause = !times.empty() ? earliest->first : left.size() == 1 ? left.front() : nullptr;
  std::vector<FailedLaunch> kept;
  for (const FailedLaunch& one : failed) {
    const bool is_apart = one.is_outlived || (is_script && &one != cause && times.contains(&one));
    if (is_apart || &one == cause) kept.emplace_back(one).is_outlived = is_apart;
  }
  failed = std::move(kept);
}

// A proven deadlock says most, and a launch that never started MPI least.
int weight_of(const diagnose::HangFacts& hang) {
  const auto finding = diagnose::hang_finding(hang, diagnose::site_as_recorded);
  if (!finding) return !hang.positions.empty() ? 2 : hang.world_size > 0 ? 1 : 0;
  return finding->confidence == diagnose::Confidence::certain ? 4 : 3;
}

}  // namespace

std::string Outcome::telling_part(const OutputSample& output, std::uint64_t start) const {
  std::string text = output.text(start);
  if (signals_of_tools.empty()) return text;
  std::string rest;
  for (const std::string_view line : record::split(text, "\n")) {
    const auto is_named = [line](int signal) { return record::contains(line, strsignal(signal)); };
    if (std::ranges::none_of(signals_of_tools, is_named)) rest.append(line).append("\n");
  }
  return rest;
}

std::optional<std::string> Launches::add(const RankRecord& record, std::uint64_t output_so_far) {
  const std::size_t index = launch_of(record, output_so_far);
  Launch& launch = launches_[index];
  launch.fold.add(record);
  launch.usage.add(record);
  launch.verified.add(record);
  launch.last_record = ++records_;
  launch.output_at_last_record = output_so_far;
  if (!launch.is_child) last_heard_ = index;
  if (const auto init = record.as<event::Init>()) add_starting(index, init->who);
  if (const auto attach = record.as<event::Attach>()) add_attached(index, attach->who);
  if (record.is<event::Wait, event::Traffic, event::Moving, event::Alive, event::Snapshot, event::Collective,
                event::CollectivesDone, event::Usage>())
    return std::nullopt;

  if (kept_bytes_ <= most_kept_bytes) kept_bytes_ += kept_.emplace_back(index, record.body()).second.size();
  return whole_.add(record);
}

std::size_t Launches::launch_of(const RankRecord& record, std::uint64_t output_so_far) {
  // A keeper does not know what its program has started.
  if (record.is<event::Ended>() && last_heard_) return *last_heard_;
  const std::pair key(record.launch, record.is_child);
  const auto [entry, is_new] = by_key_.try_emplace(key, launches_.size());
  if (!is_new) {
    const Launch& known = launches_[entry->second];
    // A launcher's name for a launch may come again.
    const bool starts_again =
        key.first == 0 ? is_followed(known)
                       : record.is<event::Init>() && known.fold.positions().has_attached(record.rank) &&
                             (known.fold.deaths().any() || known.fold.positions().all_finished());
    if (!starts_again) return entry->second;
    entry->second = launches_.size();
  }
  Launch& launch = launches_.emplace_back();
  launch.key = key.first;
  launch.is_child = key.second;
  launch.first_record = records_ + 1;
  launch.output_at_start = output_so_far;
  return entry->second;
}

void Launches::add_starting(std::size_t index, const event::Process& who) {
  const record::ProcessId process{who.process, who.started};
  starting_[process] = index;
  launches_[index].processes.insert(process);
  launches_[index].commands.emplace(who.command);
}

void Launches::add_attached(std::size_t index, const event::Process& who) {
  Launch& launch = launches_[index];
  const record::ProcessId process{who.process, who.started};
  // It may know its launch better now.
  if (auto before = starting_.extract(process)) launches_[before.mapped()].processes.erase(process);
  launch.programs.insert(who.program);
  launch.commands.emplace(who.command);
  if (launch.first_attach == 0 && !launch.is_child) newest_attach_ = launch.first_attach = records_;
  launch.processes.insert(process);
}

std::vector<bool> Launches::history(bool job_failed) const {
  std::vector<bool> is_history(launches_.size());
  std::set<std::uint64_t> later_programs;
  bool has_later_failure = false;
  for (std::size_t index = launches_.size(); index-- > 0;) {
    const Launch& launch = launches_[index];
    const diagnose::JobFacts facts = launch.fold.facts();
    const bool ended_badly = has_failed(facts) || !facts.deaths.endings.empty() ||
                             (counts_as_launch(launch) && has_surely_failed(launch, is_followed(launch)));
    if (launch.is_child) {
      is_history[index] = ended_badly;
      continue;
    }
    if (launch.first_attach == 0 && !facts.reached_init) {
      is_history[index] = ended_badly && (is_followed(launch) || (!job_failed && newest_attach_ != 0));
    } else {
      // A script may fail for this launch, after another that only tidies up.
      const bool was_retried =
          launch.programs.empty() || std::ranges::any_of(launch.programs, [&](std::uint64_t program) {
            return later_programs.contains(program);
          });
      is_history[index] =
          ended_badly && is_followed(launch) && (!job_failed || was_retried || has_later_failure);
    }
    has_later_failure = has_later_failure || (has_failed(facts) && !is_history[index]);
    later_programs.insert(launch.programs.begin(), launch.programs.end());
  }
  return is_history;
}

std::vector<FailedLaunch> Launches::failed_launches(const std::vector<bool>& is_history) const {
  std::vector<FailedLaunch> failed;
  int number = 0;
  std::uint64_t last_record_before = 0;
  for (std::size_t index = 0; index < launches_.size(); ++index) {
    const Launch& launch = launches_[index];
    if (!counts_as_launch(launch)) continue;
    ++number;
    if (has_surely_failed(launch, is_followed(launch))) {
      FailedLaunch& one = failed.emplace_back(FailedLaunch{&launch, number, is_history[index]});
      if (last_record_before < launch.first_record) find_output(index, one);
    }
    last_record_before = std::max(last_record_before, launch.last_record);
  }
  return failed;
}

// A launcher has its say after the last record.
void Launches::find_output(std::size_t index, FailedLaunch& failed) const {
  const auto next = std::find_if(launches_.begin() + static_cast<std::ptrdiff_t>(index) + 1, launches_.end(),
                                 counts_as_launch);
  if (next != launches_.end() && next->first_record < failed.launch->last_record) return;
  failed.output_start = failed.launch->output_at_start;
  failed.output_end = next != launches_.end() ? next->output_at_start : UINT64_MAX;
}

std::uint64_t Launches::fresh_start(const std::vector<bool>& is_history) const {
  std::uint64_t start = 0;
  for (std::size_t index = 0; index < launches_.size(); ++index) {
    const Launch& launch = launches_[index];
    if (is_history[index]) continue;
    if (launch.first_attach != 0 && !launch.is_child) start = launch.output_at_start;
    if (has_failed(launch.fold.facts())) break;
  }
  return start;
}

void Launches::add_to_history(std::size_t index, Outcome& outcome) const {
  const Launch& launch = launches_[index];
  if (auto line = history_line(launch);
      line && outcome.history.size() < most_history_lines && std::ranges::count(outcome.history, *line) == 0)
    outcome.history.push_back(std::move(*line));
  // A launcher has its say after the last record, and a shell after a tool's crash.
  const auto next =
      std::ranges::find_if(launches_.begin() + static_cast<std::ptrdiff_t>(index), launches_.end(),
                           [&](const Launch& other) { return other.first_attach > launch.last_record; });
  const std::uint64_t next_start = next != launches_.end() && !launch.is_child ? next->output_at_start : 0;
  outcome.output_start = std::max({outcome.output_start, launch.output_at_last_record, next_start});
  if (launch.first_attach != 0) return;
  const diagnose::Deaths deaths = launch.fold.deaths().deaths();
  for (const diagnose::Crash& crash : deaths.crashes) outcome.signals_of_tools.insert(crash.signal);
}

Outcome Launches::outcome(bool job_failed, bool is_script) const {
  Outcome outcome;
  const bool has_kept_all = kept_bytes_ <= most_kept_bytes;
  const std::vector<bool> is_history =
      has_kept_all ? history(job_failed) : std::vector<bool>(launches_.size());
  outcome.launches = static_cast<int>(std::ranges::count_if(launches_, counts_as_launch));
  outcome.failed = failed_launches(is_history);
  keep_one_cause(outcome.failed, is_script && has_kept_all);
  std::set<const Launch*> left_out;
  for (const FailedLaunch& one : outcome.failed) {
    if (one.is_outlived) left_out.insert(one.launch);
  }
  int weight = 0;
  outcome.fresh_start = fresh_start(is_history);
  for (std::size_t index = 0; index < launches_.size(); ++index) {
    const Launch& launch = launches_[index];
    if (!is_history[index]) {
      if (left_out.contains(&launch)) continue;
      const diagnose::HangFacts& hang = launch.fold.positions().facts();
      if (const int own = weight_of(hang); own >= weight) {
        weight = own;
        outcome.hang = hang;
      }
      continue;
    }
    left_out.insert(&launch);
    add_to_history(index, outcome);
  }
  if (left_out.empty()) {
    outcome.fold = whole_;
    return outcome;
  }
  for (const auto& [index, body] : kept_) {
    const std::optional<RankRecord> record = parse_record(body);
    // What a launch has done with GPUs counts in any case.
    if (record && (!left_out.contains(&launches_[index]) || record->is<event::Summary>()))
      outcome.fold.add(*record);
  }
  return outcome;
}

}  // namespace mpimedic::launch
