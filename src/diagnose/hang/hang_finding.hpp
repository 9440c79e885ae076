// From where the ranks are to why they do not go on.
#pragma once

#include <optional>

#include "diagnose/finding.hpp"
#include "diagnose/hang/position_text.hpp"

namespace mpimedic::diagnose {

struct HangFacts {
  Positions positions;
  int world_size = 0;
  RankSet finished;             // have left MPI_Finalize, or exited
  RankSet moving;               // were making MPI calls when last heard of
  RankSet not_responding;       // have stopped sending heartbeats, so all else about them is old news
  bool several_worlds = false;  // a rank number stands for more than one process
};

// `deadlock` or `hang`, with the positions as evidence and without fixes. Nothing unless a rank is stalled in
// MPI, or a deadlock is proven.
std::optional<Finding> hang_finding(const HangFacts& facts, const SiteLookup& look_up);

std::vector<Evidence> position_evidence(const HangFacts& facts, const SiteLookup& look_up);

}  // namespace mpimedic::diagnose
