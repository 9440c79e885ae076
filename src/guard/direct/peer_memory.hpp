// The memory that this rank offers to its peers, and theirs as this process sees it. Exporting, mapping and
// pinning cost far more than a copy, so all are kept for as long as the memory exists.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <tuple>
#include <vector>

#include "guard/direct/board.hpp"
#include "guard/process/kept_file.hpp"
#include "guard/staging/host_pool.hpp"

namespace mpimedic::guard::direct {

// Another rank's shared file. It lives as long as this process, also after the peer's end.
struct Peer {
  KeptFile file;
  Board* board;
};

// Whether the program has freed it, or reset its device. Nothing tells of that, so this asks the driver.
bool is_freed(const device::Allocation& allocation);

// A peer that maps one of these keeps its memory in use, until the board no longer lists it.
class Exports {
 public:
  // Nowhere if the driver cannot share it.
  GpuPlace offer(const device::Allocation& allocation, std::uintptr_t address, Board& board);

  // Gives whether any is left.
  bool drop_freed(Board& board);
  void drop_all(Board& board);

 private:
  struct Entry {
    device::Allocation allocation;
    std::uint64_t serial;
    std::optional<device::SharedAllocation> shared;  // a refusal is remembered too
  };

  template <class Condition>
  void drop_if(Board& board, const Condition& condition);
  const Entry& add(const device::Allocation& allocation, Board& board);

  std::mutex mutex_;
  std::vector<Entry> entries_;  // oldest first
  std::uint64_t last_serial_ = 0;
};

// Where a message's first byte goes. The memory stays mapped while this is held. Null if it cannot be
// reached.
using Place = std::shared_ptr<std::byte>;

// The peers' staging blocks. They count towards the pinned limit, and may take half of it.
class HostMappings {
 public:
  Place find_or_add(const Peer& peer, const HostPlace& place, const device::Allocation& near);

 private:
  struct Mapping {
    Place place;
    std::size_t size;
    Pin pin;
    std::uint64_t last_use = 0;
  };

  bool make_room(std::size_t size);

  std::mutex mutex_;
  std::map<std::pair<const Peer*, std::int64_t>, Mapping> mappings_;
  std::size_t bytes_ = 0;
  std::uint64_t uses_ = 0;
};

// The peers' GPU allocations. A mapping belongs to the context that opened it, and ends with that.
class GpuMappings {
 public:
  Place find_or_add(const Peer& peer, const GpuPlace& place, const device::Allocation& near);

  enum class State { none, all_offered, some_stale };
  State state();
  // Defers the closing of those that their owners no longer offer, or of all.
  void close_stale(bool all = false);

 private:
  struct Mapping {
    Place place;  // null for a refusal
    device::Context context;
    device::Allocation as_opened;
  };

  bool is_proven_with(const Peer& peer, const device::Allocation& near, const device::Context& context);
  void close_stale_locked(bool all);

  std::mutex mutex_;
  std::map<std::tuple<const Peer*, std::uint64_t, std::uint64_t>, Mapping>
      mappings_;                                                  // by serial and context
  std::map<std::pair<const Peer*, std::uint64_t>, bool> proofs_;  // by context
  std::atomic<int> closing_{0};
};

}  // namespace mpimedic::guard::direct
