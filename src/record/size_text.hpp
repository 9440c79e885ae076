// Sizes of memory for people, in the powers of 1024 in which limits are set.
#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace mpimedic::record {

// "512 bytes", "8 MiB" or "1.5 GiB".
inline std::string size_text(std::uint64_t bytes) {
  constexpr std::array units{" bytes", " KiB", " MiB", " GiB", " TiB"};
  std::size_t unit = 0;
  while (unit + 1 < units.size() && bytes >> (10 * (unit + 1)) != 0) ++unit;
  const std::uint64_t whole = bytes >> (10 * unit);
  const std::uint64_t tenths = (bytes - (whole << (10 * unit))) * 10 >> (10 * unit);
  return std::to_string(whole) + (tenths != 0 && whole < 100 ? '.' + std::to_string(tenths) : "") +
         units[unit];
}

}  // namespace mpimedic::record
