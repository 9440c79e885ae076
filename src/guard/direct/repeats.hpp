// A quick way to number a host message that is like an earlier one: the same communicator, peer, tag and
// datatype. Such a call cannot fail unnoticed. It takes no lock, and so is not for MPI_THREAD_MULTIPLE.
#pragma once

#include <array>

#include "guard/datatype/plan.hpp"
#include "guard/direct/channel.hpp"
#include "guard/table/invocation.hpp"

namespace mpimedic::guard::direct {

class Repeats {
 public:
  // The handles as the call passed them.
  struct Key {
    Word comm, type;
    int peer, tag;
    bool outgoing;

    bool operator==(const Key&) const = default;
  };

  struct Entry {
    Key key;
    std::uint64_t era;
    SharedChannel channel;
    // A derived type's handle can come back as another type, but not with a plan at this address.
    const TypePlan* derived;
    std::weak_ptr<const TypePlan> keeps_address;
  };

  static bool has_its_type(const Entry& entry) {
    return entry.derived == nullptr || entry.derived == known_derived_plan(abi::to_handle(entry.key.type));
  }

  // Null if there is none. One that is found holds only if it `has_its_type`.
  const Entry* find(const Key& key) const {
    const Entry& entry = entries_[place_of(key)];
    return entry.key == key && entry.era == era_ ? &entry : nullptr;
  }

  void add(const Key& key, const SharedChannel& channel, const TypePlan* derived) {
    Entry& entry = entries_[place_of(key)] = {key, era_, channel, derived, {}};
    if (derived != nullptr) entry.keeps_address = derived->weak_from_this();
  }

  void forget_all() { ++era_; }

 private:
  static std::size_t place_of(const Key& key) {
    constexpr std::uint64_t odd = 0x9e3779b97f4a7c15;
    const std::uint64_t mixed = static_cast<std::uint64_t>(key.peer) << 32 ^ static_cast<unsigned>(key.tag);
    const std::uint64_t handles = static_cast<std::uint64_t>(key.comm) + static_cast<std::uint64_t>(key.type);
    return ((mixed + handles) * odd >> 56) * 2 + (key.outgoing ? 1 : 0);
  }

  std::array<Entry, 512> entries_{};
  std::atomic<std::uint64_t> era_{1};  // unused entries are of era 0
};

// Null while --direct is off, and under MPI_THREAD_MULTIPLE.
inline constinit Repeats* repeats = nullptr;

}  // namespace mpimedic::guard::direct
