#include "launch/watch/logged_positions.hpp"

#include "launch/process/record_filter.hpp"
#include "record/format.hpp"

namespace mpimedic::launch {

void LoggedPositions::add(std::string_view line) {
  static const std::string start = record_start(record::log_id);
  const std::size_t at = line.find(start);
  // A position takes several times the room of a short line.
  constexpr std::size_t least_cost = 256;
  if (at == std::string_view::npos || bytes_ > most_bytes) return;
  bytes_ += std::max(line.size(), least_cost);
  const std::optional<RankRecord> record = parse_record(line.substr(at + start.size()));
  if (!record || record->rank >= PositionFold::most_ranks) return;

  const auto [entry, is_new] = by_launch_.try_emplace(record->launch);
  if (is_new) bytes_ += sizeof(Logged);
  Logged& logged = entry->second;
  // A rank that is somewhere else later has gone on, or belongs to another job in the same log.
  const diagnose::Positions& known = logged.fold.facts().positions;
  const auto wait = record->as<event::Wait>();
  const auto earlier = wait ? known.find(record->rank) : known.end();
  if (earlier != known.end() && (earlier->second.at_signal() || wait->why != record::Occasion::signal))
    logged.contradicts = true;
  logged.fold.add(*record);
}

void LoggedPositions::add_finding(const diagnose::Rules& rules, diagnose::Diagnosis& diagnosis) const {
  std::optional<diagnose::Finding> finding;
  for (const auto& [key, logged] : by_launch_) {
    diagnose::HangFacts facts = logged.fold.facts();
    facts.several_worlds = logged.contradicts;
    auto own = diagnose::hang_finding(facts, diagnose::site_as_recorded);
    if (own && (!finding || own->confidence < finding->confidence)) finding = std::move(own);
  }
  const bool proven = finding && finding->confidence == diagnose::Confidence::certain;
  // Ranks that have stalled may have gone on, and only the log's end can show that.
  if (!finding || (!proven && !diagnosis.failed && diagnosis.setup.signs.contains("finished"))) return;
  diagnosis.first_error.reset();
  finding->fixes = rules.fixes(finding->cause, diagnosis.setup);
  if (!proven) finding->confirm = rules.confirm(finding->cause, diagnosis.setup);
  diagnosis.findings.insert(proven ? diagnosis.findings.begin() : diagnosis.findings.end(),
                            std::move(*finding));
}

}  // namespace mpimedic::launch
