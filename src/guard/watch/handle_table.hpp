// Fixed, lock-free hash tables keyed by MPI's handles, which a signal handler may read.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>

#include "guard/process/home.hpp"
#include "guard/watch/thread_calls.hpp"

namespace mpimedic::guard::watch {

// The low half of a handle, which is all that an int handle has. Never 0.
using Key = std::uint32_t;

static_assert(std::endian::native == std::endian::little, "a key is read from the start of a handle");

inline Key key_at(const void* handle) {
  Key key = 0;
  std::memcpy(&key, handle, sizeof key);
  return key;
}

inline Key comm_of(const ThreadCall& thread, const Call& call) {
  return static_cast<Key>(thread.argument(call.at.comm));
}

// The entry that `matches`, at the key's home or at a few other places. Those are scattered, since regular
// keys can crowd their homes together.
template <class Table, class Matches>
typename Table::pointer search(Table& table, Key key, const Matches& matches) {
  constexpr std::size_t probes = std::tuple_size_v<Table> / 32;
  for (std::size_t i = 0; i < probes; ++i) {
    auto& entry = table[home_in(table, key)];
    if (matches(entry)) return &entry;
    key = std::rotl(key * 0x85ebca6bU, 15) + 1;
  }
  return nullptr;
}

inline constexpr auto is_unused = [](const auto& entry) { return entry.comm.get() == 0; };

}  // namespace mpimedic::guard::watch
