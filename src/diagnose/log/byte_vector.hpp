// Sixteen bytes at a time. The compiler turns these into the processor's vector instructions.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>

namespace mpimedic::diagnose::logs {

// A comparison gives 0xFF for true.
using Bytes = std::uint8_t __attribute__((vector_size(16)));
using Words = std::uint64_t __attribute__((vector_size(16)));

static_assert(std::endian::native == std::endian::little);

inline Bytes load(const char* text) {
  Bytes bytes;
  std::memcpy(&bytes, text, sizeof bytes);
  return bytes;
}

inline Bytes within(Bytes bytes, std::uint8_t first, std::uint8_t last) {
  return std::bit_cast<Bytes>(bytes - first <= static_cast<std::uint8_t>(last - first));
}

inline Bytes equal(Bytes bytes, std::uint8_t value) { return std::bit_cast<Bytes>(bytes == value); }

inline bool any(Bytes flags) {
  const auto words = std::bit_cast<Words>(flags);
  return (words[0] | words[1]) != 0;
}

// The place of the first flag, or 16.
inline std::size_t first_of(Bytes flags) {
  const auto words = std::bit_cast<Words>(flags);
  const auto low = static_cast<std::size_t>(std::countr_zero(words[0]));
  const auto high = static_cast<std::size_t>(std::countr_zero(words[1]));
  return (low + low / 64 * high) / 8;
}

// Flags the first `count` places, for a count of at most 16.
inline Bytes first_places(std::size_t count) {
  constexpr Bytes places{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return std::bit_cast<Bytes>(places < static_cast<std::uint8_t>(count));
}

}  // namespace mpimedic::diagnose::logs
