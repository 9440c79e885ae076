#include "diagnose/hang/inspection.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "diagnose/causes.hpp"
#include "diagnose/hang/suspects.hpp"
#include "diagnose/wording.hpp"

namespace mpimedic::diagnose {
namespace {

using record::Activity;
using record::Change;

// The ranks by what they did all the while.
struct Groups {
  RankSet stopped;
  RankSet waiting;    // in one MPI call
  RankSet outside;    // in one place outside MPI
  RankSet lifeless;   // those of them that nothing in the job could wake, and whose variables stayed the same
  RankSet working;    // moved through the program, or used files
  RankSet unknown;    // ran, but may not be traced
  RankSet unguarded;  // of those that wait
};

Groups group_ranks(const HangFacts& facts, std::chrono::milliseconds watched) {
  // A guard counts in half seconds.
  const auto all_the_while =
      static_cast<std::uint64_t>(std::max(watched.count() - 1000, watched.count() / 2));
  Groups groups;
  for (const auto& [rank, snapshot] : facts.snapshots) {
    const auto found = facts.positions.find(rank);
    const Position* position = found != facts.positions.end() ? &found->second : nullptr;
    const bool has_called_mpi = position != nullptr && (position->state == Position::State::busy ||
                                                        position->still_ms < all_the_while);
    // Only a guard can tell a loop that polls in vain from one that gets its messages. And a rank may poll in
    // the middle of its work.
    const bool may_get_messages =
        position == nullptr && is_polling_call(snapshot.call) && snapshot.change == Change::data;
    const bool is_waiting = position != nullptr
                                ? position->is_stalled() && (position->state == Position::State::waiting ||
                                                             snapshot.activity != Activity::computing)
                                : !snapshot.call.empty();
    if (snapshot.activity == Activity::stopped) {
      groups.stopped.insert(rank);
    } else if (has_called_mpi || may_get_messages || snapshot.change == Change::place) {
      groups.working.insert(rank);
    } else if (is_waiting) {
      groups.waiting.insert(rank);
      if (position == nullptr) groups.unguarded.insert(rank);
    } else if (position == nullptr && snapshot.activity == Activity::unknown) {
      groups.unknown.insert(rank);
    } else {
      groups.outside.insert(rank);
      if (snapshot.change == Change::none && snapshot.activity != Activity::blocked &&
          snapshot.activity != Activity::unknown)
        groups.lifeless.insert(rank);
    }
  }
  return groups;
}

// Those that wait without a guard get a position, whose peers are unknown.
void complete_positions(HangFacts& facts, const Groups& groups, std::chrono::milliseconds watched) {
  for (const int rank : groups.unguarded.members()) {
    const Snapshot& snapshot = facts.snapshots.at(rank);
    Position& position = facts.positions[rank];
    position.state = is_polling_call(snapshot.call) ? Position::State::polling : Position::State::waiting;
    position.still_ms = watched.count();
    position.call = snapshot.call;
    position.site = snapshot.place();
    position.has_more_pending = position.threads_may_call = true;
  }
}

std::string doing(const HangFacts& facts, const RankSet& ranks, std::string_view otherwise) {
  const std::string state = common_state(facts, ranks);
  return fmt::format("{} {} {}", ranks.phrase(), ranks.size() == 1 ? "is" : "are",
                     state.empty() ? otherwise : state);
}

std::string waiters_text(const Groups& groups) {
  if (groups.waiting.empty()) return {};
  return fmt::format(", while {} {} in MPI", groups.waiting.phrase(),
                     groups.waiting.size() == 1 ? "waits" : "wait");
}

Inspection stuck(const HangFacts& facts, const Groups& groups, const RankSet& suspects, Confidence confidence,
                 std::string summary, const SiteLookup& look_up) {
  Finding finding{std::string(cause::hang),
                  confidence,
                  std::move(summary),
                  groups.waiting.empty() ? suspects : groups.waiting,
                  position_evidence(facts, look_up),
                  {}};
  add_suspects(facts, suspects, finding);
  return {std::move(finding)};
}

Inspection all_waiting(const HangFacts& facts, const Groups& groups, const std::string& time,
                       const SiteLookup& look_up) {
  if (groups.unguarded.empty()) return {hang_finding(facts, look_up)};
  const RankSet odd = odd_ones_out(facts, groups.waiting);
  const std::string& first_call = facts.positions.at(groups.waiting.members().front()).call;
  const bool is_one_call = std::ranges::all_of(
      facts.positions, [&](const auto& entry) { return entry.second.call == first_call; });
  if (odd.empty()) {
    return stuck(
        facts, groups, odd, Confidence::possible,
        fmt::format("all ranks have stayed in {} for {}: they may wait for each other, or the network or "
                    "the file system is slow or stuck",
                    is_one_call ? first_call : "their MPI calls", time),
        look_up);
  }
  Inspection result =
      stuck(facts, groups, odd, Confidence::possible,
            fmt::format("no rank has left its MPI call in {}, and they are in different ones: {}", time,
                        doing(facts, odd, "not where the others are")),
            look_up);
  if (result.finding) result.finding->cause = cause::deadlock;
  return result;
}

}  // namespace

Inspection judge_inspection(HangFacts facts, std::chrono::milliseconds watched, const SiteLookup& look_up) {
  const Groups groups = group_ranks(facts, watched);
  // A proof rests on counts, so it holds however short the wait has been, and whatever other ranks do.
  if (auto proven = hang_finding(facts, look_up); proven && proven->confidence == Confidence::certain)
    return {std::move(proven)};
  complete_positions(facts, groups, watched);
  const std::string time = fmt::format("{:g} s", std::chrono::duration<double>(watched).count());

  if (!groups.stopped.empty()) {
    for (const int rank : groups.stopped.members()) facts.positions.erase(rank);
    return stuck(
        facts, groups, groups.stopped, Confidence::likely,
        fmt::format("{} and not responding{}", doing(facts, groups.stopped, "stopped"), waiters_text(groups)),
        look_up);
  }
  if (!groups.working.empty()) {
    if (groups.waiting.empty()) return {.summary = "the job is making progress"};
    return {.summary = fmt::format("the job is making progress on {}{}", groups.working.phrase(),
                                   waiters_text(groups))};
  }
  const bool is_whole = std::ssize(facts.snapshots) >= facts.world_size;
  const bool all_lifeless = is_whole && groups.lifeless.size() == facts.snapshots.size();
  // Ranks that run unseen may be spinning in MPI.
  const bool is_awaited =
      groups.unknown.empty() && is_whole ? !groups.waiting.empty() : !groups.lifeless.empty();
  if (!groups.outside.empty() && (is_awaited || all_lifeless)) {
    const RankSet& suspects = groups.lifeless.empty() ? groups.outside : groups.lifeless;
    const bool has_new_data = std::ranges::any_of(
        suspects.members(), [&](int rank) { return facts.snapshots.at(rank).change == Change::data; });
    return stuck(facts, groups, suspects, Confidence::possible,
                 fmt::format("{}, and {} not moved on in {}{}{}", doing(facts, suspects, "outside MPI"),
                             suspects.size() == 1 ? "has" : "have", time, waiters_text(groups),
                             has_new_data ? "; variables still change there, so it may only be slow" : ""),
                 look_up);
  }
  if (!groups.unknown.empty())
    return {.summary = fmt::format("cannot tell whether the job is stuck: {}, in MPI or outside it",
                                   doing(facts, groups.unknown, "running")),
            .is_undecided = true};
  if (!is_whole)
    return {.summary = fmt::format("cannot tell whether the job is stuck: only {} of its {} could be found; "
                                   "the others have ended, or run on nodes that were not reached",
                                   facts.snapshots.size(), counted(facts.world_size, "rank")),
            .is_undecided = true};
  if (groups.waiting.empty())
    return {.summary = "no rank waits in MPI: " + doing(facts, groups.outside, "outside it")};
  return all_waiting(facts, groups, time, look_up);
}

}  // namespace mpimedic::diagnose
