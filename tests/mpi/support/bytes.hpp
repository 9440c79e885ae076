// What test buffers hold. Data bytes are small and blank bytes are large, so a byte shows whether it was
// written, even by a sum of a few ranks' data. Data read as floating point is finite.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace mpimedic::test {

using Bytes = std::vector<unsigned char>;

Bytes data_bytes(std::size_t size, std::uint64_t seed);
Bytes blank_bytes(std::size_t size);
unsigned char blank_byte(std::size_t position);

std::uint64_t hash_of(const Bytes& bytes);

// Empty if they are equal. Positions are told relative to `origin`.
std::string difference(const Bytes& actual, const Bytes& expected, std::ptrdiff_t origin = 0);

}  // namespace mpimedic::test
