// Finds the ranks of one launch that have stopped sending heartbeats.
//
// Silence is measured on the clocks of the other ranks, which stand still while those are suspended. So when
// the whole job is suspended, or `run` is held up, no rank seems silent, however long that takes.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "launch/process/rank_record.hpp"

namespace mpimedic::launch {

class Heartbeats {
 public:
  // Any record of a rank that has a watchdog.
  void hear(int rank);
  // Gives the ranks that this one shows to be not responding.
  std::vector<int> hear(int rank, const event::Heartbeat& beat);
  void forget(int rank) { ranks_.erase(rank); }

  // Whether a rank has missed its heartbeat, and will soon be heard of or be given up.
  bool is_any_overdue() const;

 private:
  struct Rank {
    std::uint64_t heard_at_ms = 0;
    std::optional<std::uint64_t> own_clock_ms;  // at its last heartbeat
    std::uint64_t beat_at_ms = 0;
    bool is_given_up = false;
  };

  std::map<int, Rank> ranks_;
  std::uint64_t clock_ms_ = 0, searched_at_ms_ = 0, limit_ms_ = 0;
};

}  // namespace mpimedic::launch
