// All that is known of where the ranks of one launch are.
#pragma once

#include <map>

#include "diagnose/hang/position.hpp"
#include "diagnose/rank_set.hpp"
#include "diagnose/stack/snapshot.hpp"

namespace mpimedic::diagnose {

struct HangFacts {
  Positions positions;  // by the guards' word
  int world_size = 0;
  RankSet finished;             // have left MPI_Finalize, or exited
  RankSet moving;               // were making MPI calls when last heard of
  RankSet not_responding;       // have stopped sending heartbeats, so all else about them is old news
  bool several_worlds = false;  // a rank number stands for more than one process
  std::map<int, Snapshot> snapshots{};
};

}  // namespace mpimedic::diagnose
