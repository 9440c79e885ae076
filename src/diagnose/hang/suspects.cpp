#include "diagnose/hang/suspects.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace mpimedic::diagnose {
namespace {

// For a rank whose stack could not be taken.
std::string state_by_guard(const HangFacts& facts, int rank) {
  if (facts.not_responding.contains(rank)) return "not responding";
  if (facts.finished.contains(rank)) return "finished with MPI";
  const auto found = facts.positions.find(rank);
  if (found == facts.positions.end()) return "unknown";
  const Position& position = found->second;
  if (!position.is_stalled())
    return position.state == Position::State::outside ? "outside MPI" : "making MPI calls";
  return fmt::format("{} in {}", position.state == Position::State::waiting ? "waiting" : "polling",
                     position.call);
}

bool is_of_file(const Frame& frame) {
  return record::starts_with_any(frame.function, {"MPI_File_", "H5", "nc_", "ncmpi_"});
}

void add_signs(const Snapshot& suspect, std::vector<std::string>& signs) {
  std::string sign =
      "suspect-" + std::string(names_of(suspect.activity).at(static_cast<std::size_t>(suspect.activity)));
  if (!suspect.call.empty() && suspect.activity != Snapshot::Activity::stopped) {
    if (suspect.call != "MPI_Finalize" && std::ranges::none_of(suspect.frames, is_of_file)) return;
    sign = suspect.call == "MPI_Finalize" ? "suspect-in-finalize" : "suspect-in-file-call";
  }
  if (std::ranges::count(signs, sign) == 0) signs.insert(signs.end(), {sign, "suspect-known"});
}

}  // namespace

RankSet odd_ones_out(const HangFacts& facts, const RankSet& candidates) {
  std::map<std::pair<std::string_view, std::string_view>, std::size_t> crowds;
  for (const auto& [rank, position] : facts.positions) ++crowds[{position.call, position.site}];
  if (crowds.size() < 2) return {};
  // Among equals: a file is rarely what a rank was meant to be at alone, and next comes leaving early.
  std::map<std::pair<std::size_t, int>, RankSet> by_oddness;
  for (const auto& [rank, position] : facts.positions) {
    const int usual = position.call.starts_with("MPI_File_") ? 0 : position.call == "MPI_Finalize" ? 1 : 2;
    if (candidates.contains(rank)) by_oddness[{crowds[{position.call, position.site}], usual}].insert(rank);
  }
  return by_oddness.empty() || by_oddness.begin()->second.size() == facts.positions.size()
             ? RankSet()
             : by_oddness.begin()->second;
}

void add_suspects(const HangFacts& facts, const RankSet& suspects, Finding& finding) {
  if (facts.several_worlds) return;
  finding.suspects.clear();
  for (const auto& [rank, snapshot] : facts.snapshots) {
    if (!suspects.contains(rank)) continue;
    const bool is_seen = snapshot.activity != Snapshot::Activity::unknown && !facts.finished.contains(rank);
    std::string state = is_seen ? snapshot.state : state_by_guard(facts, rank);
    if (snapshot.state == "running")
      state = state == "unknown" ? snapshot.state : fmt::format("running {}", state);
    finding.suspects.push_back({rank, snapshot.host, snapshot.pid, std::move(state), snapshot.place()});
    if (is_seen) add_signs(snapshot, finding.signs);
  }
  finding.stacks = merged_stacks(facts, finding.suspects);
  // Where all ranks wait alike, the hint still holds, though no rank can be named.
  const auto is_in_file_call = [](const auto& stack) {
    return std::ranges::any_of(stack.frames, is_of_file);
  };
  if (suspects.empty() && std::ranges::any_of(finding.stacks, is_in_file_call))
    finding.signs.emplace_back("suspect-in-file-call");
  std::map<std::string_view, RankSet> hindered;
  for (const auto& [rank, snapshot] : facts.snapshots) {
    if (!snapshot.obstacle.empty() && snapshot.place().empty()) hindered[snapshot.obstacle].insert(rank);
  }
  if (hindered.empty()) return;
  const auto& [obstacle, ranks] = *hindered.begin();
  finding.evidence.insert(finding.evidence.begin(),
                          {{}, 0, fmt::format("no stack of {}: {}", ranks.phrase(), obstacle)});
}

std::vector<Stack> merged_stacks(const HangFacts& facts, std::span<const Suspect> suspects) {
  StackMerger merger;
  for (const auto& [rank, snapshot] : facts.snapshots) merger.add(rank, snapshot.frames);
  return merger.take(suspects);
}

std::string common_state(const HangFacts& facts, const RankSet& ranks) {
  std::set<std::string> states;
  for (const int rank : ranks.members()) {
    const auto found = facts.snapshots.find(rank);
    if (found == facts.snapshots.end() || found->second.activity == Snapshot::Activity::unknown) return {};
    const Frame* frame = program_frame(found->second.frames);
    const bool is_named = frame != nullptr && !frame->function.empty();
    states.insert(found->second.state + (is_named ? " in " + short_name(frame->function) : ""));
  }
  return states.size() == 1 ? *states.begin() : "";
}

}  // namespace mpimedic::diagnose
