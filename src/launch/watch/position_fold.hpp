// Folds the records that say where ranks are.
#pragma once

#include <map>
#include <set>

#include "diagnose/hang/hang_finding.hpp"
#include "launch/process/rank_record.hpp"
#include "launch/watch/heartbeats.hpp"
#include "launch/watch/stack_records.hpp"

namespace mpimedic::launch {

class PositionFold {
 public:
  // Also for logs, in which a size could be anything.
  static constexpr int most_ranks = 1 << 24;

  // Takes records of all events.
  void add(const RankRecord& record);

  const diagnose::HangFacts& facts() const { return facts_; }
  bool has_attached(int rank) const { return running_.contains(rank) || facts_.finished.contains(rank); }
  bool all_finished() const { return running_.empty() && !facts_.finished.empty(); }
  // Such as those that run without the guard.
  bool has_unseen_ranks() const;
  bool has_overdue_rank() const { return heartbeats_.is_any_overdue(); }
  // Rises whenever a rank stalls, goes on, stops responding or finishes.
  std::uint64_t changes() const { return changes_; }

 private:
  struct Lists {
    diagnose::Position position;
    std::uint64_t parts = 0;
    bool intact = true;
  };

  void add_lists(int rank, const event::Lists& more);
  void add_wait(int rank, const event::Wait& wait);
  void add_sign_of_life(const RankRecord& record);
  void add_snapshot(int rank, diagnose::Snapshot snapshot);
  void forget(int rank);
  void forget_stack(int rank);

  diagnose::HangFacts facts_;
  std::map<int, Lists> unfinished_;
  std::set<int> running_;
  Heartbeats heartbeats_;
  FrameFold frames_;
  std::uint64_t changes_ = 0;
};

}  // namespace mpimedic::launch
