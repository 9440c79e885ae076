// Finds the ranks that can never go on, because each needs an act of another of them.
//
// Such a proof rests on counts, so it holds however far apart in time the ranks reported: none could have
// gone on before the next one had.
#pragma once

#include <vector>

#include "diagnose/hang/matching.hpp"
#include "diagnose/rank_set.hpp"

namespace mpimedic::diagnose {

// What is taken on trust.
enum class Assuming : std::uint8_t {
  nothing,
  no_message_in_flight,  // where the counts do not tell, and no call that is only slow
  no_other_thread,       // and also that no other thread of a waiting rank will call MPI
};

struct Deadlock {
  struct Step {
    int rank;
    const PendingOperation* operation;  // null in MPI_Finalize
  };

  std::vector<Step> cycle;  // each waits for the next, and the last for the first; empty for no deadlock
  RankSet stuck;            // those, and all that depend on them
};

Deadlock find_deadlock(const Positions& positions, const Matching& matching, Assuming assuming);

// A collective on a file or a window that an MPI may finish without the other ranks, but after any time.
bool may_only_be_slow(const PendingOperation& operation);

// The ranks that a stalled one waits for. Operations that have all that they need add none.
RankSet awaited_ranks(const Positions& positions, const Matching& matching);

}  // namespace mpimedic::diagnose
