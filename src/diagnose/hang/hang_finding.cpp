#include "diagnose/hang/hang_finding.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "diagnose/causes.hpp"
#include "diagnose/hang/suspects.hpp"
#include "diagnose/hang/wait_graph.hpp"
#include "diagnose/wording.hpp"

namespace mpimedic::diagnose {
namespace {

constexpr std::size_t most_steps_shown = 6;

// "rank 0 in MPI_Recv waits for rank 1 in MPI_Barrier, which waits for rank 0"
std::string cycle_text(const Deadlock& deadlock, const Positions& positions, const Matching& matching) {
  const std::vector<Deadlock::Step>& cycle = deadlock.cycle;
  std::string text;
  for (std::size_t i = 0; i < std::min(cycle.size(), most_steps_shown); ++i) {
    const char* link = i == 0 ? "" : i == 1 ? " waits for " : ", which waits for ";
    text += fmt::format("{}rank {} in {}", link, cycle[i].rank, positions.at(cycle[i].rank).call);
  }
  if (cycle.size() == 1) {
    text += " waits for itself";
  } else if (cycle.size() > most_steps_shown) {
    text += fmt::format(", and so on round a cycle of {} ranks", cycle.size());
  } else {
    text += fmt::format(", which waits for rank {}", cycle.front().rank);
  }
  for (const auto& [rank, operation] : cycle) {
    const PendingOperation* next = cycle.size() > 1 ? cycle[1].operation : nullptr;
    if (rank == cycle[0].rank && operation != nullptr && next != nullptr &&
        operation->role == PendingOperation::Role::collective && operation->call == next->call &&
        operation->comm == next->comm && operation->peer != next->peer)
      return text + fmt::format(". They name different roots, {} and {}", operation->peer, next->peer);
    const std::optional<int> tag = operation != nullptr ? matching.stray_tag(rank, *operation) : std::nullopt;
    if (tag) {
      return text + fmt::format(". Rank {} asks for tag {}, but was sent a message with tag {}", rank,
                                operation->tag, *tag);
    }
  }
  return text;
}

std::optional<Finding> deadlock_finding(const HangFacts& facts, const Matching& matching, RankSet& suspects) {
  struct Attempt {
    Assuming assuming;
    Confidence confidence;
    const char* doubt;
  };
  for (const auto& [assuming, confidence, doubt] :
       {Attempt{Assuming::nothing, Confidence::certain, ""},
        Attempt{Assuming::no_message_in_flight, Confidence::possible,
                ", unless a message between them is held up in the network"},
        Attempt{Assuming::no_other_thread, Confidence::possible,
                ", unless another thread or a callback of one of them calls MPI"}}) {
    const Deadlock deadlock = find_deadlock(facts.positions, matching, assuming);
    if (deadlock.cycle.empty()) continue;
    const auto slow = std::ranges::find_if(deadlock.cycle, [](const Deadlock::Step& step) {
      return step.operation != nullptr && may_only_be_slow(*step.operation);
    });
    const std::string unless = assuming == Assuming::no_message_in_flight && slow != deadlock.cycle.end()
                                   ? fmt::format(", unless {} is only slow", slow->operation->call)
                                   : doubt;
    RankSet in_cycle;
    for (const Deadlock::Step& step : deadlock.cycle) in_cycle.insert(step.rank);
    suspects = odd_ones_out(facts, in_cycle);
    if (suspects.empty()) suspects = in_cycle;
    return Finding{std::string(cause::deadlock),
                   facts.several_worlds ? Confidence::possible : confidence,
                   cycle_text(deadlock, facts.positions, matching) + unless,
                   deadlock.stuck,
                   {},
                   {}};
  }
  return std::nullopt;
}

// Those at the end of the chain of waiting, by why they do not come.
std::string never_arrived_text(const HangFacts& facts, const RankSet& awaited) {
  RankSet finished;
  RankSet outside;
  RankSet busy;
  // What is left once those are taken out that have said something.
  RankSet silent = awaited;
  const auto take = [&silent](int rank, RankSet* group) {
    if (group != nullptr && silent.contains(rank)) group->insert(rank);
    silent.erase(rank);
  };
  for (const int rank : facts.not_responding.members()) take(rank, nullptr);
  for (const int rank : facts.finished.members()) take(rank, &finished);
  for (const auto& [rank, position] : facts.positions)
    take(rank, position.is_stalled()                        ? nullptr
               : position.state == Position::State::outside ? &outside
                                                            : &busy);
  for (const int rank : facts.moving.members()) take(rank, &busy);
  const std::string state = common_state(facts, outside);
  const std::string why_outside =
      "outside MPI: " + (state.empty() ? "computing, doing I/O, or stuck there" : state);
  std::string text;
  for (const auto& [ranks, why] : {std::pair{&finished, "already finished with MPI"},
                                   {&outside, why_outside.c_str()},
                                   {&busy, "at work: in other MPI calls, between polls or on files"},
                                   {&silent, "no report: stopped, dead or running without mpimedic"}}) {
    if (!ranks->empty())
      text += fmt::format("{}{} never arrived ({})", text.empty() ? "" : "; ", ranks->phrase(), why);
  }
  return text;
}

std::string not_responding_text(const HangFacts& facts, const Matching& matching) {
  const std::string others = never_arrived_text(facts, awaited_ranks(facts.positions, matching));
  const auto is_seen_stopped = [&](int rank) {
    const auto found = facts.snapshots.find(rank);
    return found != facts.snapshots.end() && found->second.activity == Snapshot::Activity::stopped;
  };
  const std::string state = std::ranges::all_of(facts.not_responding.members(), is_seen_stopped)
                                ? common_state(facts, facts.not_responding)
                                : "";
  return fmt::format("{} {} not responding ({}){}{}", facts.not_responding.phrase(),
                     facts.not_responding.size() == 1 ? "is" : "are",
                     !state.empty() ? state : "stopped, or on a node that is frozen or cut off",
                     others.empty() ? "" : "; ", others);
}

std::string stall_text(const HangFacts& facts, const Matching& matching) {
  if (!facts.not_responding.empty()) return not_responding_text(facts, matching);
  if (std::ranges::all_of(facts.positions,
                          [](const auto& entry) { return entry.second.call.starts_with("MPI_Init"); }))
    return "MPI_Init does not return: any rank that is not listed has not reached it, or else the launcher "
           "or the network is stuck";
  const RankSet awaited = awaited_ranks(facts.positions, matching);
  if (std::string text = never_arrived_text(facts, awaited); !text.empty()) return text;
  if (!awaited.empty()) return "ranks wait for each other, but no cycle is proven";

  const auto has_started = [&](const auto& entry) {
    return std::ranges::any_of(entry.second.pending, [&](const PendingOperation& one) {
      return one.number != 0 &&
             (one.role != PendingOperation::Role::collective || matching.knows_all_members(one.comm));
    });
  };
  if (std::ranges::all_of(facts.positions, [](const auto& entry) {
        return !entry.second.is_stalled() || entry.second.call.starts_with("MPI_File_");
      }))
    return "ranks make no progress in calls on a file: the file system may be slow or stuck";
  if (std::ranges::any_of(facts.positions, has_started)) {
    return "every rank has started its part, so there is no wait cycle: the ranks may disagree on a count or "
           "a datatype, "
           "a peer may have to enter MPI for the data to move, or the network is slow or broken";
  }
  return "ranks make no progress inside MPI, in calls whose peers are not known";
}

// Those at the end of the chain of waiting. Where peers are not known, any rank that does not wait may be.
RankSet stall_suspects(const HangFacts& facts, const Matching& matching) {
  RankSet suspects = facts.not_responding;
  RankSet stalled;
  const RankSet awaited = awaited_ranks(facts.positions, matching);
  for (const auto& [rank, snapshot] : facts.snapshots) {
    const auto found = facts.positions.find(rank);
    const bool is_known = found != facts.positions.end();
    if (is_known && found->second.is_stalled()) {
      stalled.insert(rank);
    } else if (awaited.empty() ? is_known && found->second.state == Position::State::outside
                               : awaited.contains(rank)) {
      suspects.insert(rank);
    }
  }
  return suspects.empty() ? odd_ones_out(facts, stalled) : suspects;
}

}  // namespace

std::vector<Evidence> position_evidence(const HangFacts& facts, const SiteLookup& look_up) {
  std::vector<Evidence> evidence;
  for (std::string& line :
       grouped_positions(facts.positions, Matching(facts.positions, facts.world_size), look_up))
    evidence.push_back({{}, 0, std::move(line)});
  return evidence;
}

std::optional<Finding> hang_finding(const HangFacts& facts, const SiteLookup& look_up) {
  const Matching matching(facts.positions, facts.world_size);
  RankSet suspects;
  std::optional<Finding> finding = deadlock_finding(facts, matching, suspects);
  if (!finding) {
    if (std::ranges::none_of(facts.positions, [](const auto& entry) { return entry.second.is_stalled(); }))
      return std::nullopt;
    finding = {std::string(cause::hang), Confidence::possible, stall_text(facts, matching), {}, {}, {}};
    for (const auto& [rank, position] : facts.positions) {
      if (position.is_stalled()) finding->ranks.insert(rank);
    }
    suspects = stall_suspects(facts, matching);
  }
  finding->evidence = position_evidence(facts, look_up);
  add_suspects(facts, suspects, *finding);
  return finding;
}

}  // namespace mpimedic::diagnose
