#include "guard/direct/mappings.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "guard/process/immortal.hpp"
#include "guard/process/settings.hpp"
#include "guard/staging/host_pool.hpp"

namespace mpimedic::guard::direct {
namespace {

// Counts who is copying to it. Unmapping needs a context, so that is left to the cache.
Place counted(std::uintptr_t address) {
  return {reinterpret_cast<std::byte*>(address), [](std::byte* /*mapping*/) {}};
}

// The peers' staging blocks. They count towards the pinned limit, and may take half of it.
class HostMappings {
 public:
  Place find_or_add(const Peer& peer, std::int64_t offset, std::size_t size, const device::Allocation& near) {
    const std::lock_guard lock(mutex_);
    const Key key(&peer, offset);
    auto found = mappings_.find(key);
    if (found == mappings_.end()) {
      if (!make_room(size, near)) return nullptr;
      found = mappings_.try_emplace(key, Mapping{map_and_pin(key, size, near), size}).first;
      if (!found->second.place) {
        mappings_.erase(found);
        return nullptr;
      }
      bytes_ += size;
    }
    found->second.last_use = ++uses_;
    return found->second.place;
  }

 private:
  using Key = std::pair<const Peer*, std::int64_t>;
  struct Mapping {
    Place place;
    std::size_t size;
    std::uint64_t last_use = 0;
  };
  static constexpr std::size_t max_mappings = 4096;

  static Place map_and_pin(const Key& key, std::size_t size, const device::Allocation& near) {
    void* memory = map_shared(key.first->file.get(), key.second, size);
    if (memory == nullptr) return nullptr;
    if (host_pool().pin_other(memory, size, near)) return counted(reinterpret_cast<std::uintptr_t>(memory));
    munmap(memory, size);
    return nullptr;
  }

  bool make_room(std::size_t size, const device::Allocation& near) {
    const std::size_t limit = settings().pinned_limit / 2;
    if (size > limit) return false;
    while (bytes_ + size > limit || mappings_.size() == max_mappings) {
      const auto oldest =
          std::ranges::min_element(mappings_, {}, [](const auto& entry) { return entry.second.last_use; });
      const Mapping& mapping = oldest->second;
      if (mapping.place.use_count() > 1 || !host_pool().unpin_other(mapping.place.get(), mapping.size, near))
        return false;
      munmap(mapping.place.get(), mapping.size);
      bytes_ -= mapping.size;
      mappings_.erase(oldest);
    }
    return true;
  }

  std::mutex mutex_;
  std::map<Key, Mapping> mappings_;
  std::size_t bytes_ = 0;
  std::uint64_t uses_ = 0;
};

// The peers' GPU allocations. A mapping belongs to the context that opened it, and ends with that.
class GpuMappings {
 public:
  Place find_or_add(const Peer& peer, const Offer& offer, const device::Allocation& near) {
    const std::uint64_t context = device::context_of(near);
    if (context == 0) return nullptr;
    const std::lock_guard lock(mutex_);
    const auto [entry, is_new] = by_peer_[&peer][context].try_emplace(offer.on_gpu.serial);
    // A refusal is remembered as a null place.
    if (is_new) {
      if (const std::uintptr_t address = device::open_shared(offer.on_gpu.allocation, near))
        entry->second = counted(address);
    }
    return entry->second;
  }

  void close_stale(const Peer& peer, const device::Allocation& near) {
    const std::lock_guard lock(mutex_);
    const auto is_stale = [&](const auto& entry) {
      return !peer.board->is_exported(entry.first) && entry.second.use_count() <= 1;
    };
    for (auto& [context, by_serial] : by_peer_[&peer]) {
      if (std::ranges::none_of(by_serial, is_stale) || context != device::context_of(near)) continue;
      std::erase_if(by_serial, [&](const auto& entry) {
        if (!is_stale(entry)) return false;
        if (entry.second) device::close_shared(reinterpret_cast<std::uintptr_t>(entry.second.get()), near);
        return true;
      });
    }
  }

 private:
  using BySerial = std::map<std::uint64_t, Place>;
  using ByContext = std::map<std::uint64_t, BySerial>;

  std::mutex mutex_;
  std::map<const Peer*, ByContext> by_peer_;
};

}  // namespace

Place place_on_host(const Peer& peer, const Offer& offer, const device::Allocation& near) {
  if (offer.on_host.offset == 0) return nullptr;
  return immortal<HostMappings>().find_or_add(peer, offer.on_host.offset, offer.on_host.size, near);
}

Place place_on_gpu(const Peer& peer, const Offer& offer, const device::Allocation& near) {
  const Place allocation =
      offer.on_gpu.serial != 0 ? immortal<GpuMappings>().find_or_add(peer, offer, near) : nullptr;
  return allocation ? Place(allocation, allocation.get() + offer.on_gpu.offset) : nullptr;
}

void close_stale_mappings(const Peer& peer, const device::Allocation& near) {
  immortal<GpuMappings>().close_stale(peer, near);
}

}  // namespace mpimedic::guard::direct
