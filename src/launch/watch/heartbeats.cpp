#include "launch/watch/heartbeats.hpp"

#include <algorithm>

namespace mpimedic::launch {
namespace {

// For a busy node, and for records on their way.
constexpr std::uint64_t heartbeat_slack_ms = 3000;

}  // namespace

void Heartbeats::hear(int rank) {
  Rank& own = ranks_[rank];
  own.heard_at_ms = clock_ms_;
  own.is_given_up = false;
}

std::vector<int> Heartbeats::hear(int rank, const event::Heartbeat& beat) {
  Rank& own = ranks_[rank];
  if (own.own_clock_ms && beat.clock_ms > *own.own_clock_ms)
    clock_ms_ = std::max(clock_ms_, own.beat_at_ms + (beat.clock_ms - *own.own_clock_ms));
  own.own_clock_ms = beat.clock_ms;
  own.beat_at_ms = clock_ms_;
  hear(rank);
  limit_ms_ = std::max(limit_ms_, beat.limit_ms);

  // A search for each heartbeat would cost the square of the ranks.
  if (clock_ms_ - searched_at_ms_ <= limit_ms_ / 8) return {};
  searched_at_ms_ = clock_ms_;
  std::vector<int> silent;
  for (auto& [number, other] : ranks_) {
    // When it was heard, the clock may have been half the limit behind.
    if (other.is_given_up || clock_ms_ - other.heard_at_ms <= limit_ms_ * 3 / 2 + heartbeat_slack_ms)
      continue;
    other.is_given_up = true;
    silent.push_back(number);
  }
  return silent;
}

bool Heartbeats::is_any_overdue() const {
  return limit_ms_ > 0 && std::ranges::any_of(ranks_, [this](const auto& entry) {
           const Rank& rank = entry.second;
           return !rank.is_given_up && (!rank.own_clock_ms || clock_ms_ - rank.heard_at_ms > limit_ms_);
         });
}

}  // namespace mpimedic::launch
