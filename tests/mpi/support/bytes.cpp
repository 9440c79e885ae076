#include "mpi/support/bytes.hpp"

#include <algorithm>
#include <functional>
#include <string_view>

#include "mpi/support/random.hpp"

namespace mpimedic::test {

Bytes data_bytes(std::size_t size, std::uint64_t seed) {
  Random random(seed);
  Bytes bytes(size);
  std::uint64_t bits = 0;
  for (std::size_t i = 0; i < size; ++i, bits >>= 8U) {
    if (i % 8 == 0) bits = random.next();
    bytes[i] = 1 + (bits & 0x1fU);
  }
  return bytes;
}

// The period is prime, so that blanks copied from elsewhere seldom look right.
unsigned char blank_byte(std::size_t position) { return 0xc3 + position % 59; }

Bytes blank_bytes(std::size_t size) {
  Bytes bytes(size);
  for (std::size_t i = 0; i < size; ++i) bytes[i] = blank_byte(i);
  return bytes;
}

std::uint64_t hash_of(const Bytes& bytes) {
  return std::hash<std::string_view>{}({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

std::string difference(const Bytes& actual, const Bytes& expected, std::ptrdiff_t origin) {
  if (actual == expected) return {};
  if (actual.size() != expected.size()) {
    return std::to_string(actual.size()) + " bytes, not " + std::to_string(expected.size());
  }
  std::size_t wrong = 0;
  for (std::size_t i = 0; i < actual.size(); ++i) wrong += actual[i] != expected[i] ? 1 : 0;
  const std::ptrdiff_t first = std::ranges::mismatch(actual, expected).in1 - actual.begin();
  const auto show = [first](unsigned char byte) {
    return byte == blank_byte(first) ? std::string("untouched") : std::to_string(byte);
  };
  return std::to_string(wrong) + " bytes differ; byte " + std::to_string(first - origin) + " is " +
         show(actual[first]) + ", not " + show(expected[first]);
}

}  // namespace mpimedic::test
