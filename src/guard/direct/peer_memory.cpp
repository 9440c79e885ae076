#include "guard/direct/peer_memory.hpp"

#include <sys/mman.h>

#include <algorithm>

#include "device/deferred.hpp"
#include "device/device.hpp"
#include "guard/process/failure.hpp"
#include "guard/process/settings.hpp"
#include "guard/staging/host_pool.hpp"

namespace mpimedic::guard::direct {
namespace {

// Counts who is copying to it. Unmapping is left to the cache.
Place counted(void* address) {
  return {static_cast<std::byte*>(address), [](std::byte* /*mapping*/) {}};
}

device::Allocation seen_at(std::uintptr_t address) {
  device::Allocation found;
  attempt([&] { found = device::locate(address); });
  return found;
}

}  // namespace

bool is_freed(const device::Allocation& allocation) { return seen_at(allocation.begin) != allocation; }

template <class Condition>
void Exports::drop_if(Board& board, const Condition& condition) {
  std::erase_if(entries_, [&](const Entry& entry) {
    const bool drop = condition(entry);
    if (drop) board.set_exported(entry.serial, false);
    return drop;
  });
}

const Exports::Entry& Exports::add(const device::Allocation& allocation, Board& board) {
  // A peer cannot map these addresses while it has an earlier allocation's.
  const std::uint64_t oldest = entries_.size() == Board::max_exports ? entries_.front().serial : 0;
  drop_if(board, [&](const Entry& entry) {
    return entry.serial == oldest ||
           (entry.allocation.begin < allocation.end && allocation.begin < entry.allocation.end);
  });
  const auto has_its_place = [&](const Entry& entry) {
    return (last_serial_ - entry.serial) % Board::max_exports == 0;
  };
  do {
    ++last_serial_;
  } while (std::ranges::any_of(entries_, has_its_place));
  device::SharedSample& sample = board.samples[static_cast<int>(allocation.backend->vendor())];
  if (sample.seed == 0) sample = device::shared_sample(*allocation.backend);
  entries_.push_back({allocation, last_serial_, allocation.backend->share(allocation)});
  board.set_exported(last_serial_, true);
  return entries_.back();
}

GpuPlace Exports::offer(const device::Allocation& allocation, std::uintptr_t address, Board& board) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(entries_, allocation, &Entry::allocation);
  const Entry& entry = found != entries_.end() ? *found : add(allocation, board);
  return entry.shared ? GpuPlace{entry.serial, address - allocation.begin, *entry.shared} : GpuPlace{};
}

bool Exports::drop_freed(Board& board) {
  const std::lock_guard lock(mutex_);
  drop_if(board, [](const Entry& entry) { return is_freed(entry.allocation); });
  return !entries_.empty();
}

void Exports::drop_all(Board& board) {
  const std::lock_guard lock(mutex_);
  drop_if(board, [](const Entry& /*entry*/) { return true; });
}

Place HostMappings::find_or_add(const Peer& peer, const HostPlace& place, const device::Allocation& near) {
  if (place.offset == 0) return nullptr;
  const std::size_t size = place.size;
  const std::lock_guard lock(mutex_);
  const std::pair key(&peer, place.offset);
  ++uses_;
  auto found = mappings_.find(key);
  if (found == mappings_.end()) {
    void* memory = make_room(size) ? map_shared(peer.file.get(), place.offset, size) : nullptr;
    if (memory == nullptr) return nullptr;
    if (!host_pool().pin_other(memory, size, near)) return munmap(memory, size), nullptr;
    found = mappings_.try_emplace(key, Mapping{counted(memory), size, Pin::made_for(near)}).first;
    bytes_ += size;
  }
  found->second.pin.renew(found->second.place.get(), size, near);
  found->second.last_use = uses_;
  return found->second.place;
}

bool HostMappings::make_room(std::size_t size) {
  constexpr std::size_t max_mappings = 4096;
  constexpr std::uint64_t longest_cycle = 1024;
  const std::size_t limit = settings().pinned_limit / 2;
  if (size > limit) return false;
  while (bytes_ + size > limit || mappings_.size() == max_mappings) {
    const auto oldest =
        std::ranges::min_element(mappings_, {}, [](const auto& entry) { return entry.second.last_use; });
    const Mapping& mapping = oldest->second;
    // Where messages come round in a cycle, the oldest is the next one needed, and staging costs less than
    // pinning.
    if (mapping.place.use_count() > 1 || uses_ - mapping.last_use < longest_cycle) return false;
    host_pool().unpin_and_unmap_other(mapping.place.get(), mapping.size, *mapping.pin.backend);
    bytes_ -= mapping.size;
    mappings_.erase(oldest);
  }
  return true;
}

Place GpuMappings::find_or_add(const Peer& peer, const GpuPlace& place, const device::Allocation& near) {
  const std::optional<device::Context> context = near.backend->context_of(near);
  if (!context || context->id == 0 || place.allocation.vendor != near.backend->vendor()) return nullptr;
  const std::lock_guard lock(mutex_);
  const std::tuple key(&peer, place.serial, context->id);
  auto found = mappings_.find(key);
  if (found == mappings_.end()) {
    close_stale_locked(false);
    // Until those are closed, the driver may refuse an allocation that has taken the place of one.
    const bool may_pass = closing_ > 0;
    const std::uintptr_t address =
        is_proven_with(peer, near, *context) ? near.backend->open_shared(place.allocation, *context) : 0;
    if (address == 0 && may_pass) return nullptr;
    const Place opened = address != 0 ? counted(reinterpret_cast<void*>(address)) : nullptr;
    found = mappings_
                .try_emplace(
                    key, Mapping{opened, *context, address != 0 ? seen_at(address) : device::Allocation{}})
                .first;
  }
  const Mapping& mapping = found->second;
  // A driver may give only one tile's part of it.
  const auto begin = reinterpret_cast<std::uintptr_t>(mapping.place.get());
  const bool is_whole = mapping.place && mapping.as_opened.holds(begin + place.allocation.bytes - 1);
  return is_whole ? Place(mapping.place, mapping.place.get() + place.offset) : nullptr;
}

bool GpuMappings::is_proven_with(const Peer& peer, const device::Allocation& near,
                                 const device::Context& context) {
  const auto [entry, is_new] = proofs_.try_emplace({&peer, context.id}, false);
  const device::SharedSample& sample = peer.board->samples[static_cast<int>(near.backend->vendor())];
  if (is_new) entry->second = device::can_open_memory_like(sample, near, context);
  return entry->second;
}

void GpuMappings::close_stale_locked(bool all) {
  std::erase_if(mappings_, [&](const auto& entry) {
    const auto& [peer, serial, context_id] = entry.first;
    const Mapping& mapping = entry.second;
    if (mapping.place.use_count() > 1 || (!all && peer->board->is_exported(serial))) return false;
    if (!mapping.place) return true;
    device::defer([this, mapping] {
      // Otherwise its context has ended, and must not be named again.
      if (!is_freed(mapping.as_opened))
        mapping.context.backend->close_shared(reinterpret_cast<std::uintptr_t>(mapping.place.get()),
                                              mapping.context);
      --closing_;
    });
    ++closing_;
    return true;
  });
}

void GpuMappings::close_stale(bool all) {
  const std::lock_guard lock(mutex_);
  close_stale_locked(all);
}

GpuMappings::State GpuMappings::state() {
  const std::lock_guard lock(mutex_);
  const auto is_stale = [](const auto& entry) {
    return !std::get<0>(entry.first)->board->is_exported(std::get<1>(entry.first));
  };
  return mappings_.empty()                          ? State::none
         : std::ranges::any_of(mappings_, is_stale) ? State::some_stale
                                                    : State::all_offered;
}

}  // namespace mpimedic::guard::direct
