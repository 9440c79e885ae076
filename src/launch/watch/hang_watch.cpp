#include "launch/watch/hang_watch.hpp"

#include <algorithm>
#include <utility>

#include "diagnose/causes.hpp"
#include "diagnose/hang/wait_graph.hpp"

namespace mpimedic::launch {
namespace {

bool has_moving_rank(const diagnose::HangFacts& facts) {
  return !std::ranges::all_of(facts.moving.members(),
                              [&](int rank) { return facts.not_responding.contains(rank); });
}

bool has_stalled_rank(const diagnose::HangFacts& facts) {
  return std::ranges::any_of(facts.positions, [](const auto& entry) {
    return entry.second.is_stalled() && entry.second.past_hang_limit();
  });
}

// It takes every rank's word, and rank numbers that stand for one process each.
bool is_at_a_standstill(const PositionFold& fold) {
  const diagnose::HangFacts& facts = fold.facts();
  return !has_moving_rank(facts) && !facts.several_worlds && !fold.has_unseen_ranks() &&
         std::ranges::none_of(facts.positions, [&](const auto& entry) {
           return entry.second.may_work && !facts.not_responding.contains(entry.first);
         });
}

bool has_lasting_deadlock(const diagnose::HangFacts& facts) {
  diagnose::Positions lasting;
  std::ranges::copy_if(facts.positions, std::inserter(lasting, lasting.end()), [](const auto& entry) {
    return entry.second.still_ms >= record::long_wait_ms && !entry.second.at_signal();
  });
  const diagnose::Matching matching(lasting, facts.world_size);
  return !facts.several_worlds &&
         !find_deadlock(lasting, matching, diagnose::Assuming::nothing).cycle.empty();
}

bool waits_for_unknown_peer(const diagnose::Position& position) {
  return position.is_stalled() &&
         (position.pending.empty() || position.has_more_pending ||
          std::ranges::count(position.pending, 0U, &diagnose::PendingOperation::comm) > 0);
}

}  // namespace

HangWatch::HangWatch(std::chrono::milliseconds hang_after, diagnose::SiteLookup look_up)
    : hang_after_(hang_after), look_up_(std::move(look_up)) {}

HangWatch::News HangWatch::look(const PositionFold& fold, Clock::time_point now) {
  if (looked_at_ && now - *looked_at_ > longest_pause) resumed_at_ = now;
  looked_at_ = now;
  News news = look_at_stalls(fold, now);
  if (!news.finding) news.finding = lasting_deadlock(fold, now);
  // Such a cycle never ends, so once is enough, and nothing else is news after it.
  if (has_shown_proof_) return {};
  has_shown_proof_ = news.finding && news.finding->confidence == diagnose::Confidence::certain;
  return news;
}

std::optional<diagnose::Finding> HangWatch::lasting_deadlock(const PositionFold& fold,
                                                             Clock::time_point now) {
  if (has_shown_proof_ || fold.changes() == changes_at_proof_) return std::nullopt;
  if (!proof_due_at_) proof_due_at_ = now + time_between_proofs;
  if (now < *proof_due_at_) return std::nullopt;
  proof_due_at_ = std::nullopt;
  changes_at_proof_ = fold.changes();
  return has_lasting_deadlock(fold.facts()) ? diagnose::hang_finding(fold.facts(), look_up_) : std::nullopt;
}

HangWatch::News HangWatch::look_at_stalls(const PositionFold& fold, Clock::time_point now) {
  if (fold.changes() == changes_judged_) return {};
  if (std::exchange(changes_seen_, fold.changes()) != fold.changes()) changed_at_ = now;
  const diagnose::HangFacts& facts = fold.facts();
  if (!has_stalled_rank(facts)) {
    // A job that is being ended goes through here too.
    const bool went_on = shown_ && std::ranges::none_of(facts.positions, [](const auto& entry) {
                           return entry.second.at_signal();
                         });
    changes_judged_ = fold.changes();
    unjudged_since_ = stalled_since_ = std::nullopt;
    shown_ = std::nullopt;
    shown_as_hung_ = is_hung_ = false;
    return {.is_over = went_on};
  }
  if (!unjudged_since_) unjudged_since_ = now;
  if (!stalled_since_) stalled_since_ = now;
  const bool all_heard = facts.world_size > 0 && std::ssize(facts.positions) + facts.finished.size() >=
                                                     static_cast<std::size_t>(facts.world_size);
  if (!all_heard && now - *unjudged_since_ < settling_time) return {};

  std::optional<diagnose::Finding> finding = diagnose::hang_finding(facts, look_up_);
  const bool is_proven = finding && finding->confidence == diagnose::Confidence::certain;
  const bool is_hung = is_proven || (finding && is_at_a_standstill(fold));
  // The rank that has just finished its work may have freed the others, which tell of that a tick later.
  if (is_hung && !is_proven && now - changed_at_ < settling_time) return {};
  unjudged_since_ = std::nullopt;
  // Ctrl-Z may have stopped only the ranks of this node, which then need time for their next heartbeat.
  const bool may_have_resumed =
      !facts.not_responding.empty() && resumed_at_ && now - *resumed_at_ < hang_after_ + longest_pause;
  if (!is_proven && (may_have_resumed || fold.has_overdue_rank())) return {};
  is_hung_ = is_hung;
  may_wait_for_another_ = !is_proven && std::ranges::any_of(facts.positions, [](const auto& entry) {
    return waits_for_unknown_peer(entry.second);
  });
  // Ranks that were moving when last heard of may have stalled since, and will say so within this time.
  if (!is_hung && now - *stalled_since_ < hang_after_ + settling_time) return {};
  changes_judged_ = fold.changes();
  if (!finding || (shown_ && *shown_ <= finding->confidence && shown_as_hung_ >= is_hung)) return {};
  shown_ = finding->confidence;
  shown_as_hung_ = is_hung;
  const bool is_only_a_wait = finding->cause == diagnose::cause::hang && has_moving_rank(facts);
  return {std::move(finding), is_only_a_wait};
}

}  // namespace mpimedic::launch
