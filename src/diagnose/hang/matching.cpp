#include "diagnose/hang/matching.hpp"

#include <algorithm>

#include "record/format.hpp"

namespace mpimedic::diagnose {
namespace {

using Role = PendingOperation::Role;

bool covers(int wanted, int given) { return wanted == record::any || wanted == given; }

std::uint64_t sent_to(const Position& sender, CommunicatorId comm, int to, int tag) {
  std::uint64_t count = 0;
  for (const ChannelCount& channel : sender.channels) {
    if (channel.comm == comm && channel.peer == to && covers(tag, channel.tag)) count += channel.sent;
  }
  return count;
}

std::uint64_t posted_for(const Position& receiver, CommunicatorId comm, int from, int tag) {
  std::uint64_t count = 0;
  for (const ChannelCount& channel : receiver.channels) {
    if (channel.comm == comm && covers(channel.peer, from) && covers(channel.tag, tag))
      count += channel.posted;
  }
  return count;
}

std::string_view small_form(std::string_view call) {
  return call.ends_with("_c") ? call.substr(0, call.size() - 2) : call;
}

bool is_in_another(const Position& position, const PendingOperation& collective) {
  return std::ranges::any_of(position.pending, [&](const PendingOperation& own) {
    return own.role == Role::collective && own.comm == collective.comm && own.number == collective.number &&
           (small_form(own.call) != small_form(collective.call) || own.peer != collective.peer);
  });
}

}  // namespace

Matching::Matching(const Positions& positions, int world_size) : positions_(positions) {
  for (const auto& [rank, position] : positions) {
    for (const Membership& membership : position.memberships) {
      Communicator& communicator = communicators_[membership.comm];
      communicator.size = std::max(communicator.size, membership.size);
      communicator.world_ranks[membership.rank] = rank;
      communicator.all_counts_complete = communicator.all_counts_complete && position.counts_complete;
    }
  }
  Communicator& world = communicators_[record::world_id];
  world.size = std::max(world.size, world_size);
}

const Position* Matching::position_of(int rank) const {
  const auto found = rank >= 0 ? positions_.find(rank) : positions_.end();
  return found != positions_.end() ? &found->second : nullptr;
}

const Membership* Matching::membership(int rank, CommunicatorId comm) const {
  const Position* position = position_of(rank);
  if (position == nullptr) return nullptr;
  const auto found = std::ranges::find(position->memberships, comm, &Membership::comm);
  return found != position->memberships.end() ? &*found : nullptr;
}

int Matching::world_rank(CommunicatorId comm, int rank_there) const {
  if (comm == record::world_id) return rank_there;
  const auto communicator = communicators_.find(comm);
  if (communicator == communicators_.end()) return unknown_rank;
  const auto member = communicator->second.world_ranks.find(rank_there);
  return member != communicator->second.world_ranks.end() ? member->second : unknown_rank;
}

std::vector<int> Matching::members(CommunicatorId comm) const {
  const auto found = communicators_.find(comm);
  if (found == communicators_.end()) return {unknown_rank};
  const Communicator& communicator = found->second;
  std::vector<int> ranks;
  if (comm == record::world_id) {
    for (const auto& [rank, position] : positions_) {
      if (rank >= 0 && rank < communicator.size) ranks.push_back(rank);
    }
  } else {
    for (const auto& [rank_there, rank] : communicator.world_ranks) ranks.push_back(rank);
  }
  if (std::ssize(ranks) < communicator.size) ranks.push_back(unknown_rank);
  return ranks;
}

bool Matching::knows_all_members(CommunicatorId comm) const {
  const auto found = communicators_.find(comm);
  return found != communicators_.end() && std::ssize(found->second.world_ranks) == found->second.size;
}

bool Matching::has_whole_world(CommunicatorId comm) const {
  const auto found = communicators_.find(comm);
  return found != communicators_.end() && found->second.size == communicators_.at(record::world_id).size;
}

RankSet Matching::without_position() const {
  RankSet ranks = RankSet::below(communicators_.at(record::world_id).size);
  for (const auto& [rank, position] : positions_) ranks.erase(rank);
  return ranks;
}

std::uint64_t Matching::sent_by_anyone(CommunicatorId comm, int to, int tag) const {
  if (!sent_by_receiver_) {
    auto& totals = sent_by_receiver_.emplace();
    for (const auto& [rank, position] : positions_) {
      for (const ChannelCount& channel : position.channels) {
        if (channel.sent == 0) continue;
        totals[{channel.comm, channel.peer, channel.tag}] += channel.sent;
        totals[{channel.comm, channel.peer, record::any}] += channel.sent;
      }
    }
  }
  const auto found = sent_by_receiver_->find({comm, to, tag});
  return found != sent_by_receiver_->end() ? found->second : 0;
}

Match Matching::match(int rank, const PendingOperation& operation) const {
  const Match counted = match_by_counts(rank, operation);
  const Membership* own = membership(rank, operation.comm);
  const Position* peer = position_of(world_rank(operation.comm, operation.peer));
  if (counted != Match::unknown || own == nullptr || peer == nullptr) return counted;
  const auto is_other_half = [&](const PendingOperation& other) {
    if (other.comm != operation.comm) return false;
    return operation.role == Role::send
               ? other.role == Role::receive && covers(other.peer, own->rank) &&
                     covers(other.tag, operation.tag)
               : other.role == Role::send && other.peer == own->rank && covers(operation.tag, other.tag);
  };
  return std::ranges::any_of(peer->pending, is_other_half) ? Match::started : Match::unknown;
}

Match Matching::match_by_counts(int rank, const PendingOperation& operation) const {
  const Membership* own = membership(rank, operation.comm);
  if (own == nullptr || operation.number == 0 || !position_of(rank)->counts_complete) return Match::unknown;
  const bool receives = operation.role == Role::receive;

  // A wildcard's count says nothing once other receives may have taken the messages that were sent.
  if (operation.peer == record::any) {
    const Communicator& communicator = communicators_.at(operation.comm);
    const bool all_known =
        communicator.all_counts_complete && std::ssize(communicator.world_ranks) == communicator.size;
    return all_known && sent_by_anyone(operation.comm, own->rank, operation.tag) < operation.number
               ? Match::missing
               : Match::unknown;
  }
  const int peer_rank = world_rank(operation.comm, operation.peer);
  const Position* peer = position_of(peer_rank);
  if (peer == nullptr || !peer->counts_complete || membership(peer_rank, operation.comm) == nullptr)
    return Match::unknown;
  const std::uint64_t other_halves =
      (receives ? sent_to : posted_for)(*peer, operation.comm, own->rank, operation.tag);
  if (other_halves < operation.number) return Match::missing;

  const Position& receiver = receives ? *position_of(rank) : *peer;
  const bool uses_wildcards = std::ranges::any_of(receiver.channels, [&](const ChannelCount& channel) {
    return channel.comm == operation.comm && (channel.peer == record::any || channel.tag == record::any);
  });
  return uses_wildcards ? Match::unknown : Match::started;
}

std::optional<int> Matching::stray_tag(int rank, const PendingOperation& operation) const {
  const Membership* own = membership(rank, operation.comm);
  const Position* peer = position_of(world_rank(operation.comm, operation.peer));
  if (operation.role != Role::receive || own == nullptr || peer == nullptr ||
      !position_of(rank)->counts_complete)
    return std::nullopt;
  for (const ChannelCount& channel : peer->channels) {
    if (channel.comm == operation.comm && channel.peer == own->rank &&
        channel.sent > posted_for(*position_of(rank), operation.comm, operation.peer, channel.tag)) {
      return channel.tag;
    }
  }
  return std::nullopt;
}

std::vector<int> Matching::absent_from(const PendingOperation& operation) const {
  if (operation.number == 0) return {unknown_rank};
  std::vector<int> ranks = members(operation.comm);
  std::erase_if(ranks, [&](int rank) {
    const Membership* member = membership(rank, operation.comm);
    return member != nullptr && member->collectives >= operation.number &&
           !is_in_another(*position_of(rank), operation);
  });
  return ranks;
}

std::vector<int> Matching::not_finalizing() const {
  std::vector<int> ranks = members(record::world_id);
  std::erase_if(ranks, [&](int rank) {
    return position_of(rank) != nullptr && position_of(rank)->call == "MPI_Finalize";
  });
  return ranks;
}

}  // namespace mpimedic::diagnose
