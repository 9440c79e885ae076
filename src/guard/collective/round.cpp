#include "guard/collective/round.hpp"

#include <algorithm>
#include <ranges>

namespace mpimedic::guard::collective {
namespace {

std::byte* pointer_to(Address address) { return reinterpret_cast<std::byte*>(address.value); }
Address host_address(const std::byte* data) { return {reinterpret_cast<std::uintptr_t>(data)}; }

}  // namespace

Round::Round(Team& team, const Part& part, bool may_use_ipc)
    : team_(team), part_(part), may_use_ipc_(may_use_ipc), work_(part.near) {}

// A rank with only host memory works for itself.
int Round::worker_for(int rank) const {
  for (int other = 0; other < rank && ballot(rank).has_gpu_memory; ++other) {
    if (ballot(other).has_gpu_memory && ballot(other).gpu == ballot(rank).gpu) return other;
  }
  return rank;
}

bool Round::can_share(const Side& side) const {
  const std::optional<device::Allocation>& memory = side.gpu_memory();
  return may_use_ipc_ && memory && memory->kind == device::MemoryKind::device && !side.has_holes() &&
         memory->context == part_.near.context;
}

bool Round::try_gpu_home(const Side& side, bool may_be_the_buffer, Home& home,
                         direct::Location& location) const {
  direct::Node& node = team_.node();
  const std::optional<device::Allocation>& memory = side.gpu_memory();
  if (!may_use_ipc_ || !memory) return false;
  if (may_be_the_buffer && can_share(side)) {
    settle(*memory);
    home.address = {static_cast<std::uintptr_t>(side.span().begin), true};
    location.on_gpu = node.exports.offer(*memory, home.address.value, node.board());
    home.is_the_buffer = location.is_given();
    if (home.is_the_buffer) return true;
  }
  const bool shares_gpu = std::ranges::any_of(std::views::iota(0, team_.size()), [&](int rank) {
    return rank != team_.rank() && ballot(rank).has_gpu_memory &&
           ballot(rank).gpu == ballot(team_.rank()).gpu;
  });
  if (direct::spare_pays(side.packed_size(), shares_gpu ? ledger::Reach::same_gpu : ledger::Reach::other_gpu))
    home.spare = node.spare_buffers.take(side.packed_size(), part_.near);
  if (!home.spare) return false;
  home.address = {home.spare->begin, true};
  location.on_gpu = node.exports.offer(*home.spare, home.spare->begin, node.board());
  return location.is_given();
}

void Round::find_home(const Side& side, bool may_be_the_buffer, Home& home,
                      direct::Location& location) const {
  if (!try_gpu_home(side, may_be_the_buffer, home, location)) {
    home.block = host_pool().take(side.packed_size(), part_.near, true);
    location.is_pinned = home.block.shared_offset() != 0;
    if (location.is_pinned) {
      location.on_host = {home.block.shared_offset(), home.block.capacity()};
    } else {
      home.block = {};
      home.range = SharedRange::make(team_.node(), side.packed_size());
      location.on_host = home.range.place;
    }
    home.address = host_address(location.is_pinned ? home.block.data() : home.range.data.get());
  }
  location.offsets = home.is_the_buffer ? side.offsets_in_span() : side.packed_offsets();
}

void Round::place() {
  direct::Member& own = team_.own();
  own.source = own.destination = {};
  // A copy needs no stop on its way to a GPU: whoever cannot share that buffer fetches to it by itself.
  const Side& received = part_.received;
  if (received.packed_size() > 0 && (part_.reduction || !received.gpu_memory() || can_share(received)))
    find_home(received, true, destination_, own.destination);
  if (part_.sent.packed_size() == 0) return;
  find_home(part_.sent, !part_.overwrites_source, source_, own.source);
  if (source_.is_the_buffer) return;
  part_.sent.move_all(Direction::to_staging, pointer_to(source_.address), source_.address.is_on_gpu);
}

std::optional<Address> Round::address_of(int rank, direct::Location direct::Member::*location) {
  const bool is_source = location == &direct::Member::source;
  if (rank == team_.rank()) return (is_source ? source_ : destination_).address;
  std::optional<Address>& known = (is_source ? sources_ : destinations_)[rank];
  if (known) return known;
  const direct::Location& where = team_.member(rank)->*location;
  const direct::Peer& peer = *team_.peer(rank);
  const bool is_on_gpu = where.on_gpu.serial != 0;
  direct::Place mapping;
  if (is_on_gpu) mapping = team_.node().gpu_mappings.find_or_add(peer, where.on_gpu, part_.near);
  if (where.is_pinned) mapping = team_.node().host_mappings.find_or_add(peer, where.on_host, part_.near);
  if (!mapping && !is_on_gpu) mapping = map_for_now(peer, where.on_host);
  if (mapping) known = {reinterpret_cast<std::uintptr_t>(mappings_.emplace_back(mapping).get()), is_on_gpu};
  return known;
}

bool Round::reach() {
  sources_.resize(team_.size());
  destinations_.resize(team_.size());
  return part_.reduction ? plan_reduction(*part_.reduction) : plan_copies();
}

bool Round::plan_copies() {
  for (int to = 0; to < team_.size(); ++to) {
    const direct::Location& destination = team_.member(to)->destination;
    if ((destination.on_gpu.serial != 0 ? worker_for(to) : to) != team_.rank()) continue;
    for (int from = 0; from < team_.size(); ++from) {
      const std::int64_t bytes = ballot(to).bytes_from[from];
      if (bytes == 0) continue;
      const std::optional<Address> source = address_of(from, &direct::Member::source);
      const std::optional<Address> target = address_of(to, &direct::Member::destination);
      if (!source || !target) return false;
      const Address first = *source + team_.member(from)->source.offsets[to];
      destination.is_given() ? work_.copy(*target + destination.offsets[from], first, bytes)
                             : void(to_fetch_.emplace_back(from, first));
    }
  }
  return true;
}

bool Round::plan_reduction(const device::Reduction& reduction) {
  const auto is_worker = [&](int rank) { return ballot(rank).has_gpu_memory && worker_for(rank) == rank; };
  if (!is_worker(team_.rank())) return true;
  std::int64_t workers = 1;
  std::int64_t own_turn = 0;
  for (int rank = 0; rank < team_.size(); ++rank) {
    if (rank == team_.rank() || !is_worker(rank)) continue;
    ++workers;
    if (rank < team_.rank()) ++own_turn;
  }

  std::vector<Address> to;
  for (int receiver = 0; receiver < team_.size(); ++receiver) {
    const std::int64_t bytes = ballot(receiver).bytes_from[0];
    // Slices begin at whole elements, and at whole lines of the cache.
    constexpr std::int64_t line = 256;
    const std::int64_t slice = (bytes / workers / line + 1) * line;
    const std::int64_t begin = own_turn * slice;
    if (begin >= bytes) continue;
    const std::optional<Address> target = address_of(receiver, &direct::Member::destination);
    if (!target) return false;
    to.push_back(*target + begin);
    if (part_.pattern == Pattern::allreduce && receiver + 1 < team_.size()) continue;
    std::vector<Address> from;
    for (int giver = 0; giver < team_.size(); ++giver) {
      const std::optional<Address> source = address_of(giver, &direct::Member::source);
      if (!source) return false;
      from.push_back(*source + (team_.member(giver)->source.offsets[receiver] + begin));
    }
    work_.reduce(reduction, std::exchange(to, {}), std::move(from), std::min(slice, bytes - begin));
  }
  return true;
}

void Round::work_for_team() { work_.finish(); }

void Round::work_for_itself() {
  Transfer transfer(Direction::to_program);
  for (const auto& [peer, source] : to_fetch_)
    part_.received.move_for(peer, transfer, pointer_to(source), source.is_on_gpu);
  transfer.finish();
}

void Round::deliver() {
  if (!team_.own().destination.is_given() || destination_.is_the_buffer) return;
  part_.received.move_all(Direction::to_program, pointer_to(destination_.address),
                          destination_.address.is_on_gpu);
}

}  // namespace mpimedic::guard::collective
