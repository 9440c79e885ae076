// Where the ranks are: the `wait` records of record/events.hpp as data.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "record/events.hpp"

namespace mpimedic::diagnose {

using CommunicatorId = std::uint32_t;

// A peer counts within its communicator, and a peer or a tag may be record::any. The peer of a collective is
// its root.
struct PendingOperation {
  using Role = record::OperationRole;

  std::string call;
  Role role = Role::unknown;
  CommunicatorId comm = 0;
  int peer = 0;
  int tag = 0;
  std::uint64_t number = 0;  // in its channel, or among its communicator's collectives; 0 if unknown
};

struct Membership {
  CommunicatorId comm = 0;
  int rank = 0;
  int size = 0;
  std::uint64_t collectives = 0;
  std::string maker;
};

struct ChannelCount {
  CommunicatorId comm = 0;
  int peer = 0;
  int tag = 0;
  std::uint64_t sent = 0;
  std::uint64_t posted = 0;
};

struct Position {
  using State = record::RankState;
  using Occasion = record::Occasion;

  State state = State::busy;
  Occasion occasion = Occasion::stall;
  std::uint64_t still_ms = 0;
  std::string call;
  std::string site;
  std::vector<PendingOperation> pending;
  bool any_will_do = false;
  bool has_more_pending = false;
  std::vector<Membership> memberships;
  std::vector<ChannelCount> channels;
  bool counts_complete = false;
  bool threads_may_call = false;
  bool may_work = false;  // between its polls, or in another thread

  bool at_signal() const { return occasion == Occasion::signal; }
  bool past_hang_limit() const { return occasion == Occasion::stall; }
  bool is_stalled() const { return (state == State::waiting || state == State::polling) && still_ms > 0; }
};

// By rank in MPI_COMM_WORLD.
using Positions = std::map<int, Position>;

}  // namespace mpimedic::diagnose
