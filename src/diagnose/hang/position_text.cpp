#include "diagnose/hang/position_text.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "diagnose/rank_set.hpp"
#include "diagnose/wording.hpp"
#include "record/format.hpp"

namespace mpimedic::diagnose {
namespace {

using Role = PendingOperation::Role;
using State = Position::State;

constexpr std::size_t most_places = 7;

std::string communicator_text(int rank, CommunicatorId comm, const Matching& matching) {
  if (comm == record::world_id) return "MPI_COMM_WORLD";
  const Membership* membership = matching.membership(rank, comm);
  if (membership == nullptr) return "another communicator";
  if (membership->maker == "MPI_File_open")
    return fmt::format("the {} that opened the file", counted(membership->size, "rank"));
  if (membership->maker.starts_with("MPI_Win_"))
    return fmt::format("the {} that made the window", counted(membership->size, "rank"));
  return fmt::format("a communicator of {} from {}", counted(membership->size, "rank"), membership->maker);
}

std::string peer_text(const PendingOperation& operation, const Matching& matching) {
  if (operation.peer == record::any) return "any rank";
  const int rank = matching.world_rank(operation.comm, operation.peer);
  return rank != Matching::unknown_rank ? fmt::format("rank {}", rank)
                                        : fmt::format("local rank {}", operation.peer);
}

// The one that is most surely still open.
const PendingOperation* telling_operation(int rank, const Position& position, const Matching& matching) {
  const auto doubt = [&](const PendingOperation& operation) {
    if (operation.role == Role::unknown) return 4;
    const Match match = operation.role == Role::collective ? Match::missing : matching.match(rank, operation);
    return match == Match::started ? 3 : operation.role == Role::send ? 2 : match == Match::unknown ? 1 : 0;
  };
  const auto best = std::ranges::min_element(position.pending, {}, doubt);
  return best != position.pending.end() ? &*best : nullptr;
}

struct Place {
  RankSet ranks;
  int first_rank = 0;
  std::uint64_t still_ms = 0;  // the least
  std::string awaited;         // by the first rank
  bool all_alike = true;
};

std::string place_text(const Place& place, const Position& position, const SiteLookup& look_up) {
  const std::string call =
      position.site.empty() ? position.call : fmt::format("{} at {}", position.call, look_up(position.site));
  const std::string time = place.still_ms < 1000 ? "" : fmt::format(" for {} s", place.still_ms / 1000);
  const std::string ranks = place.ranks.empty() ? "a rank" : place.ranks.phrase();
  if (position.state == State::outside) return fmt::format("{}: outside MPI{}, after {}", ranks, time, call);
  if (!position.is_stalled() && position.state == State::waiting)
    return fmt::format("{}: inside {}, after making progress within the last second", ranks, call);
  if (!position.is_stalled()) return fmt::format("{}: making MPI calls, last {}", ranks, call);
  std::string text = fmt::format("{}: {}{} in {}", ranks,
                                 position.state == State::waiting ? "waiting" : "polling", time, call);
  if (place.awaited.empty()) return text;
  return place.all_alike ? fmt::format("{}, for {}", text, place.awaited)
                         : fmt::format("{}, such as rank {} for {}", text, place.first_rank, place.awaited);
}

}  // namespace

std::string operation_text(int rank, const PendingOperation& operation, const Matching& matching) {
  if (operation.role == Role::unknown)
    return operation.call.empty() ? "a request" : "a request of " + operation.call;
  const std::string communicator = communicator_text(rank, operation.comm, matching);
  if (operation.role == Role::collective) return fmt::format("{} on {}", operation.call, communicator);
  const std::string tag = operation.tag == record::any ? "any tag" : fmt::format("tag {}", operation.tag);
  const std::string peer = peer_text(operation, matching);
  return operation.role == Role::receive
             ? fmt::format("a message from {} with {} on {}", peer, tag, communicator)
             : fmt::format("{} to receive a message with {} on {}", peer, tag, communicator);
}

std::vector<std::string> grouped_positions(const Positions& positions, const Matching& matching,
                                           const SiteLookup& look_up) {
  std::map<std::tuple<State, bool, std::string_view, std::string_view>, Place> by_place;
  for (const auto& [rank, position] : positions) {
    const PendingOperation* operation = telling_operation(rank, position, matching);
    std::string awaited = operation != nullptr ? operation_text(rank, *operation, matching) : "";
    if (operation != nullptr && operation->role == Role::collective && operation->call == position.call)
      awaited = "the rest of " + communicator_text(rank, operation->comm, matching);
    const State state =
        position.state == State::polling && !position.is_stalled() ? State::busy : position.state;
    const auto [entry, is_new] =
        by_place.try_emplace({state, position.is_stalled(), position.call, position.site},
                             Place{{}, rank, position.still_ms, awaited});
    Place& place = entry->second;
    place.ranks.insert(rank);
    place.still_ms = std::min(place.still_ms, position.still_ms);
    place.all_alike = place.all_alike && place.awaited == awaited;
  }

  std::vector<const Place*> places;
  places.reserve(by_place.size());
  for (const auto& [key, place] : by_place) places.push_back(&place);
  std::ranges::sort(places, {},
                    [](const Place* place) { return std::pair(place->ranks.size(), place->first_rank); });
  // The crowd is shown in any case, as the last line.
  std::size_t hidden_ranks = 0;
  const std::size_t hidden_places = places.size() > most_places ? places.size() - most_places : 0;
  for (std::size_t i = 0; i < hidden_places; ++i) hidden_ranks += places[most_places - 1 + i]->ranks.size();
  if (hidden_places > 0) places.erase(places.begin() + most_places - 1, places.end() - 1);

  std::vector<std::string> lines;
  lines.reserve(places.size() + 1);
  for (const Place* place : places)
    lines.push_back(place_text(*place, positions.at(place->first_rank), look_up));
  if (hidden_places > 0)
    lines.push_back(
        fmt::format("and {} in {}", counted(hidden_ranks, "rank"), counted(hidden_places, "other place")));
  return lines;
}

}  // namespace mpimedic::diagnose
