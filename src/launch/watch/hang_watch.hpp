// Decides, while the job runs, when the ranks' reports of a stall are worth showing, and when to end the job.
// Without --hang-after, only a proven deadlock is.
#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "diagnose/hang/hang_finding.hpp"
#include "launch/watch/position_fold.hpp"

namespace mpimedic::launch {

class HangWatch {
 public:
  using Clock = std::chrono::steady_clock;

  struct News {
    std::optional<diagnose::Finding> finding{};
    bool is_only_a_wait = false;  // for other ranks are at work
    bool is_over = false;         // the stall that was last shown has ended by itself
  };

  HangWatch(std::chrono::milliseconds hang_after, diagnose::SiteLookup look_up);

  // A few times a second.
  News look(const PositionFold& fold, Clock::time_point now);

  // By the last look, if nothing has changed since: some ranks can never go on, or none does.
  bool is_hung(const PositionFold& fold) const { return is_hung_ && fold.changes() == changes_judged_; }
  // Through an intercommunicator, say.
  bool may_wait_for_another_launch() const { return may_wait_for_another_; }

 private:
  // Ranks that stall together notice it within a tick of each other, and their lines take time to arrive.
  static constexpr std::chrono::milliseconds settling_time{1000};

  // A proof takes time for many ranks, and theirs may be a steady stream of long waits.
  static constexpr std::chrono::seconds time_between_proofs{2};

  News look_at_stalls(const PositionFold& fold, Clock::time_point now);
  std::optional<diagnose::Finding> lasting_deadlock(const PositionFold& fold, Clock::time_point now);

  std::chrono::milliseconds hang_after_;
  diagnose::SiteLookup look_up_;
  std::uint64_t changes_seen_ = 0, changes_judged_ = 0;
  Clock::time_point changed_at_;
  std::optional<Clock::time_point> unjudged_since_;
  std::optional<Clock::time_point> stalled_since_;
  std::optional<diagnose::Confidence> shown_;
  std::uint64_t changes_at_proof_ = 0;
  std::optional<Clock::time_point> proof_due_at_;
  bool has_shown_proof_ = false;
  bool shown_as_hung_ = false;
  bool is_hung_ = false;
  bool may_wait_for_another_ = false;
};

}  // namespace mpimedic::launch
