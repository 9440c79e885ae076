#include "launch/watch/launches.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "diagnose/crash/crash_finding.hpp"
#include "diagnose/job/first_failure.hpp"
#include "record/format.hpp"

namespace mpimedic::launch {
namespace {

constexpr std::size_t most_history_lines = 8;

// By its guards' word. A keeper may speak of the script around it.
bool has_failed(const diagnose::JobFacts& facts) {
  return !facts.deaths.crashes.empty() || facts.deaths.first_abort || facts.unfinished > 0 ||
         (facts.attached == 0 && !facts.errors.empty());
}

std::optional<std::string> history_line(const Launch& launch, const diagnose::SiteLookup& look_up) {
  const diagnose::JobFacts facts = launch.fold.facts();
  if (!facts.deaths.crashes.empty() && (launch.is_child || !facts.reached_init)) {
    const diagnose::Crash& crash = facts.deaths.crashes.front();
    return launch.is_child ? diagnose::child_crash_text(crash.signal, crash.finding.summary)
                           : "the job went on after a crash outside MPI: " + crash.finding.summary;
  }
  const std::optional<diagnose::FirstFailure> first = diagnose::first_failure(facts, look_up);
  if (!first || launch.is_child) return std::nullopt;
  const bool crashed = first->kind == diagnose::FirstFailure::Kind::crash;
  return fmt::format("the job went on after an earlier launch, in which rank {} {}{}",
                     std::max(first->rank, 0), first->deed,
                     crashed ? ": " + facts.deaths.crashes.front().finding.summary : "");
}

// A proven deadlock says most, and a launch that never started MPI least.
int weight_of(const diagnose::HangFacts& hang) {
  const auto finding = diagnose::hang_finding(hang, [](const std::string& site) { return site; });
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
  launch.last_record = ++records_;
  launch.output_at_last_record = output_so_far;
  if (!launch.is_child) last_heard_ = index;
  if (const auto init = record.as<event::Init>()) add_starting(index, init->who);
  if (const auto attach = record.as<event::Attach>()) add_attached(index, attach->who);
  if (record.is<event::Wait, event::Traffic, event::Moving, event::Alive>()) return std::nullopt;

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
  launch.is_child = key.second;
  launch.output_at_start = output_so_far;
  return entry->second;
}

void Launches::add_starting(std::size_t index, const event::Process& who) {
  const record::ProcessId process{who.process, who.started};
  starting_[process] = index;
  launches_[index].processes.insert(process);
}

void Launches::add_attached(std::size_t index, const event::Process& who) {
  Launch& launch = launches_[index];
  const record::ProcessId process{who.process, who.started};
  // It may know its launch better now.
  if (auto before = starting_.extract(process)) launches_[before.mapped()].processes.erase(process);
  launch.programs.insert(who.program);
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
    const bool ended_badly = has_failed(facts) || !facts.deaths.endings.empty();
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

Outcome Launches::outcome(bool job_failed, const diagnose::SiteLookup& look_up) const {
  Outcome outcome;
  const std::vector<bool> is_history =
      kept_bytes_ <= most_kept_bytes ? history(job_failed) : std::vector<bool>(launches_.size());
  int weight = 0;
  outcome.fresh_start = fresh_start(is_history);
  for (std::size_t index = 0; index < launches_.size(); ++index) {
    const Launch& launch = launches_[index];
    if (!is_history[index]) {
      const diagnose::HangFacts& hang = launch.fold.positions().facts();
      if (const int own = weight_of(hang); own >= weight) {
        weight = own;
        outcome.hang = hang;
      }
      continue;
    }
    if (auto line = history_line(launch, look_up); line && outcome.history.size() < most_history_lines &&
                                                   std::ranges::count(outcome.history, *line) == 0)
      outcome.history.push_back(std::move(*line));
    // A launcher has its say after the last record, and a shell after a tool's crash.
    const auto next =
        std::ranges::find_if(launches_.begin() + static_cast<std::ptrdiff_t>(index), launches_.end(),
                             [&](const Launch& other) { return other.first_attach > launch.last_record; });
    const std::uint64_t next_start = next != launches_.end() && !launch.is_child ? next->output_at_start : 0;
    outcome.output_start = std::max({outcome.output_start, launch.output_at_last_record, next_start});
    if (launch.first_attach != 0) continue;
    const diagnose::Deaths deaths = launch.fold.deaths().deaths();
    for (const diagnose::Crash& crash : deaths.crashes) outcome.signals_of_tools.insert(crash.signal);
  }
  if (std::ranges::count(is_history, true) == 0) {
    outcome.fold = whole_;
    return outcome;
  }
  for (const auto& [index, body] : kept_) {
    const std::optional<RankRecord> record = parse_record(body);
    // What a launch has done with GPUs counts in any case.
    if (record && (!is_history[index] || record->is<event::Summary>())) outcome.fold.add(*record);
  }
  return outcome;
}

}  // namespace mpimedic::launch
