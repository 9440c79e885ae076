#pragma once

#include <cstddef>
#include <vector>

namespace conformance {

using Bytes = std::vector<unsigned char>;

// Differs from place to place, and from seed to seed.
inline Bytes pattern(std::size_t size, unsigned seed = 0) {
  Bytes bytes(size);
  for (std::size_t i = 0; i < size; ++i) bytes[i] = (i * 7 + i / 251 + seed) % 251;
  return bytes;
}

}  // namespace conformance
