// Frames and snapshots as records, and back.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "diagnose/stack/snapshot.hpp"
#include "launch/process/rank_record.hpp"

namespace mpimedic::launch {

// To the keepers, which answer with a snapshot of each rank of that launch.
struct StacksQuestion {
  std::uint64_t launch = 0;
  bool at_signal = false;  // the ranks are in the guard's handler for SIGTERM
  MPIMEDIC_EVENT("stacks", launch, at_signal)
};

// Long names are cut, since srun cuts a line at 1 KiB.
std::vector<event::Frame> frame_events(const std::vector<diagnose::Frame>& frames);

// Whole lines. `size` is the job's, if that is known.
std::string snapshot_lines(std::string_view run_id, int rank, const record::LaunchId& launch,
                           const diagnose::Snapshot& snapshot, int size = 0);

// Keeps each rank's frames until the record comes that they belong to.
class FrameFold {
 public:
  void add(const RankRecord& record);
  std::vector<diagnose::Frame> take(int rank);
  std::optional<diagnose::Snapshot> snapshot_in(const RankRecord& record);

 private:
  std::map<int, std::vector<diagnose::Frame>> by_rank_;
};

}  // namespace mpimedic::launch
