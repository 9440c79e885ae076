#include "diagnose/hang/wait_graph.hpp"

#include <algorithm>
#include <set>
#include <tuple>

#include "record/format.hpp"
#include "record/text.hpp"

namespace mpimedic::diagnose {
namespace {

using Role = PendingOperation::Role;

// Each costs a look at all its members. A job is rarely in more than a few at once.
constexpr std::size_t most_collectives_per_communicator = 64;

// Ranks that wait for the same members: a collective's number, call and root, or no number for the others.
using GroupKey = std::tuple<std::uint64_t, std::string_view, int>;
constexpr GroupKey anyone{0, "", 0};
constexpr GroupKey finalizing{0, "MPI_Finalize", 0};

GroupKey key_of(const PendingOperation& collective) {
  return {collective.number, collective.call, collective.peer};
}

// Any other collective may finish without some of the members. ROMIO and OMPIO both compare the new size of a
// file among all ranks.
bool needs_every_member(std::string_view call) {
  return record::starts_with_any(call, {"MPI_Barrier", "MPI_Ibarrier", "MPI_Allreduce", "MPI_Iallreduce",
                                        "MPI_Comm_split", "MPI_File_set_size"});
}

// Its being unmatched is enough. A standard send may have been buffered, and be over.
bool must_wait(const PendingOperation& operation) {
  return operation.role == Role::receive ||
         record::starts_with_any(operation.call, {"MPI_Ssend", "MPI_Issend"}) ||
         (operation.role == Role::collective && needs_every_member(operation.call));
}

// Ranks, operations and groups of ranks. All count as stuck at first, and a node is freed once too few of
// its children are; what is left is stuck for good.
class Graph {
 public:
  using Id = std::size_t;
  static constexpr Id never_stuck = 0;

  struct Node {
    std::vector<Id> children{}, parents{};
    std::ptrdiff_t spare = -1;  // how many more of its children may be freed
    int rank = -1;
    const PendingOperation* operation = nullptr;

    bool stuck() const { return spare >= 0; }
  };

  Id add() {
    nodes_.emplace_back();
    return nodes_.size() - 1;
  }

  Id stuck_if_any(Id node, std::vector<Id> children) {
    return link(node, std::ssize(children) - 1, std::move(children));
  }
  Id stuck_if_all(Id node, std::vector<Id> children) {
    return link(node, children.empty() ? -1 : 0, std::move(children));
  }

  void settle() {
    std::vector<Id> freed;
    for (Id id = 0; id < nodes_.size(); ++id) {
      if (!nodes_[id].stuck()) freed.push_back(id);
    }
    while (!freed.empty()) {
      const Id id = freed.back();
      freed.pop_back();
      for (const Id parent : nodes_[id].parents) {
        if (nodes_[parent].spare-- == 0) freed.push_back(parent);
      }
    }
  }

  Node& operator[](Id id) { return nodes_[id]; }

 private:
  Id link(Id node, std::ptrdiff_t spare, std::vector<Id>&& children) {
    for (const Id child : children) nodes_[child].parents.push_back(node);
    nodes_[node].spare = spare;
    nodes_[node].children = std::move(children);
    return node;
  }

  std::vector<Node> nodes_{1};
};

class Search {
 public:
  Search(const Positions& positions, const Matching& matching, Assuming assuming)
      : matching_(matching), assuming_(assuming) {
    for (const auto& [rank, position] : positions) {
      if (rank < 0 || position.state != Position::State::waiting ||
          (position.threads_may_call && assuming != Assuming::no_other_thread))
        continue;
      // Only a proof can do without seeing the rank stand still.
      if (position.still_ms > 0 || assuming == Assuming::nothing)
        graph_[ranks_[rank] = graph_.add()].rank = rank;
    }
    for (const auto& [rank, node] : ranks_) link_rank(node, rank, positions.at(rank));
    graph_.settle();
  }

  Deadlock result() {
    Deadlock deadlock;
    Graph::Id at = Graph::never_stuck;
    for (const auto& [rank, node] : ranks_) {
      if (!graph_[node].stuck()) continue;
      deadlock.stuck.insert(rank);
      if (at == Graph::never_stuck) at = node;
    }
    if (at == Graph::never_stuck) return deadlock;

    std::map<Graph::Id, std::ptrdiff_t> step_of;
    while (graph_[at].rank < 0 || step_of.emplace(at, std::ssize(deadlock.cycle)).second) {
      if (graph_[at].rank >= 0) deadlock.cycle.push_back({graph_[at].rank, nullptr});
      if (graph_[at].operation != nullptr) deadlock.cycle.back().operation = graph_[at].operation;
      at = next_from(at, deadlock.cycle.back().rank);
    }
    deadlock.cycle.erase(deadlock.cycle.begin(), deadlock.cycle.begin() + step_of.at(at));
    return deadlock;
  }

 private:
  // A receive from anyone also waits for its own rank, which is not worth saying.
  Graph::Id next_from(Graph::Id node, int rank) {
    Graph::Id next = Graph::never_stuck;
    for (const Graph::Id child : graph_[node].children) {
      if (!graph_[child].stuck()) continue;
      next = child;
      if (graph_[child].rank != rank) break;
    }
    return next;
  }

  Graph::Id node_of(int rank) const {
    const auto found = ranks_.find(rank);
    return found != ranks_.end() ? found->second : Graph::never_stuck;
  }

  template <class List>
  Graph::Id group(CommunicatorId comm, const GroupKey& key, bool any, const List& list) {
    auto& known = groups_[comm];
    if (const auto found = known.find(key); found != known.end()) return found->second;
    if (known.size() == most_collectives_per_communicator) return Graph::never_stuck;
    std::vector<Graph::Id> members;
    for (const int rank : list()) members.push_back(node_of(rank));
    const Graph::Id node = graph_.add();
    return known[key] = any ? graph_.stuck_if_any(node, members) : graph_.stuck_if_all(node, members);
  }

  Graph::Id blocker_of(int rank, const PendingOperation& operation) {
    if (operation.role == Role::unknown || (assuming_ == Assuming::nothing && may_only_be_slow(operation)))
      return Graph::never_stuck;
    if (operation.role == Role::collective) {
      return group(operation.comm, key_of(operation), needs_every_member(operation.call),
                   [&] { return matching_.absent_from(operation); });
    }
    const Match match = matching_.match(rank, operation);
    if (match == Match::started || (match == Match::unknown && assuming_ == Assuming::nothing))
      return Graph::never_stuck;
    if (operation.peer != record::any) return node_of(matching_.world_rank(operation.comm, operation.peer));
    return group(operation.comm, anyone, false, [&] { return matching_.members(operation.comm); });
  }

  void link_rank(Graph::Id node, int rank, const Position& position) {
    if (position.call == "MPI_Finalize") {
      graph_.stuck_if_any(
          node, {group(record::world_id, finalizing, true, [&] { return matching_.not_finalizing(); })});
      return;
    }
    std::vector<Graph::Id> reasons;
    std::vector<Graph::Id> open;
    bool all_must_wait = true;
    for (const PendingOperation& operation : position.pending) {
      const bool is_message = operation.role == Role::receive || operation.role == Role::send;
      const Match match = is_message ? matching_.match(rank, operation) : Match::missing;
      if (match == Match::started && !position.any_will_do && assuming_ != Assuming::nothing) continue;
      const Graph::Id id = graph_.stuck_if_any(graph_.add(), {blocker_of(rank, operation)});
      graph_[id].operation = &operation;
      open.push_back(id);
      all_must_wait = all_must_wait && must_wait(operation);
      // Of several operations with unknown counts, any may be over.
      if (must_wait(operation) && match == Match::missing && !position.any_will_do) reasons.push_back(id);
    }
    if (!position.has_more_pending && (all_must_wait || position.still_ms > 0))
      reasons.push_back(graph_.stuck_if_all(graph_.add(), open));
    graph_.stuck_if_any(node, reasons);
  }

  const Matching& matching_;
  Assuming assuming_;
  Graph graph_;
  std::map<int, Graph::Id> ranks_;
  std::map<CommunicatorId, std::map<GroupKey, Graph::Id>> groups_;
};

}  // namespace

bool may_only_be_slow(const PendingOperation& operation) {
  return operation.role == Role::collective && !needs_every_member(operation.call) &&
         operation.call != "MPI_File_open" &&
         record::starts_with_any(operation.call,
                                 {"MPI_File_", "MPI_Win_fence", "MPI_Win_free", "MPI_Win_set_info"});
}

Deadlock find_deadlock(const Positions& positions, const Matching& matching, Assuming assuming) {
  return Search(positions, matching, assuming).result();
}

RankSet awaited_ranks(const Positions& positions, const Matching& matching) {
  RankSet awaited;
  bool awaits_whole_world = false;
  std::map<CommunicatorId, std::set<GroupKey>> seen;
  const auto add_group = [&](CommunicatorId comm, const GroupKey& key, const auto& list) {
    if (seen[comm].size() == most_collectives_per_communicator || !seen[comm].insert(key).second) return;
    for (const int rank : list()) awaited.insert(rank);
    // Of a collective without a number, it is not known who is missing.
    awaits_whole_world |=
        matching.has_whole_world(comm) && (std::get<0>(key) != 0 || key == anyone || key == finalizing);
  };
  for (const auto& [rank, position] : positions) {
    if (!position.is_stalled()) continue;
    if (position.call == "MPI_Finalize")
      add_group(record::world_id, finalizing, [&] { return matching.not_finalizing(); });
    for (const PendingOperation& operation : position.pending) {
      if (operation.role == Role::unknown) continue;
      if (operation.role == Role::collective) {
        add_group(operation.comm, key_of(operation), [&] { return matching.absent_from(operation); });
      } else if (operation.peer == record::any) {
        add_group(operation.comm, anyone, [&] { return matching.members(operation.comm); });
      } else if (matching.match(rank, operation) != Match::started) {
        awaited.insert(matching.world_rank(operation.comm, operation.peer));
      }
    }
  }
  if (!awaits_whole_world) return awaited;
  RankSet all = matching.without_position();
  for (const int rank : awaited.members()) all.insert(rank);
  return all;
}

}  // namespace mpimedic::diagnose
