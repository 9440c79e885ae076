// Holds one rank's pending operation against what its peers have started.
#pragma once

#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "diagnose/hang/position.hpp"
#include "diagnose/rank_set.hpp"

namespace mpimedic::diagnose {

enum class Match : std::uint8_t {
  missing,  // the peer has not started its half, so it must act before this can finish
  started,  // it has, or may have
  unknown,
};

class Matching {
 public:
  // Stands for ranks of a communicator that have not reported, and so have no known rank in the world.
  static constexpr int unknown_rank = -1;

  Matching(const Positions& positions, int world_size);

  const Membership* membership(int rank, CommunicatorId comm) const;
  int world_rank(CommunicatorId comm, int rank_there) const;
  // The world ranks of those that have a position, with `unknown_rank` once if any has none.
  std::vector<int> members(CommunicatorId comm) const;
  bool knows_all_members(CommunicatorId comm) const;
  bool has_whole_world(CommunicatorId comm) const;
  // Of MPI_COMM_WORLD.
  RankSet without_position() const;

  // For a send or a receive.
  Match match(int rank, const PendingOperation& operation) const;
  // For a receive: the tag of a message that its peer has sent to this rank, and that no receive asks for.
  std::optional<int> stray_tag(int rank, const PendingOperation& operation) const;

  // For a collective: the members that are not known to have entered it, or that have entered another call or
  // named another root.
  std::vector<int> absent_from(const PendingOperation& operation) const;
  // The members that have not reached MPI_Finalize.
  std::vector<int> not_finalizing() const;

 private:
  struct Communicator {
    int size = 0;
    std::map<int, int> world_ranks;
    bool all_counts_complete = true;
  };

  const Position* position_of(int rank) const;
  Match match_by_counts(int rank, const PendingOperation& operation) const;
  std::uint64_t sent_by_anyone(CommunicatorId comm, int to, int tag) const;

  const Positions& positions_;
  std::map<CommunicatorId, Communicator> communicators_;
  mutable std::optional<std::map<std::tuple<CommunicatorId, int, int>, std::uint64_t>> sent_by_receiver_;
};

}  // namespace mpimedic::diagnose
