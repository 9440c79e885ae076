// Where a key belongs in a fixed hash table, whose size is a power of two.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

namespace mpimedic::guard {

// Of a handle, the low half will do.
template <class Entry, std::size_t size>
std::size_t home_in(const std::array<Entry, size>& /*table*/, std::uint32_t key) {
  static_assert(std::has_single_bit(size));
  return key * 0x9e3779b9U >> (32 - std::countr_zero(size));
}

}  // namespace mpimedic::guard
