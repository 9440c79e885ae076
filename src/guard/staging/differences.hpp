// Compares host memory with an earlier copy of it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace mpimedic::guard {

// Equal memory is skipped in steps of this many bytes.
inline constexpr std::int64_t comparison_step = 256;

// Visits the offset and length of each stretch in which every byte differs.
template <class Visit>
void for_each_difference(const std::byte* now, const std::byte* before, std::int64_t size,
                         const Visit& visit) {
  for (std::int64_t at = 0; at < size;) {
    const std::int64_t step_end = std::min(at + comparison_step, size);
    if (std::memcmp(now + at, before + at, step_end - at) == 0) at = step_end;
    while (at < step_end) {
      const std::int64_t begin = at;
      while (at < size && now[at] != before[at]) ++at;
      if (at > begin) {
        visit(begin, at - begin);
      } else {
        ++at;
      }
    }
  }
}

// The length up to and including the last byte that differs.
inline std::int64_t end_of_differences(const std::byte* now, const std::byte* before, std::int64_t size) {
  while (size >= comparison_step &&
         std::memcmp(now + size - comparison_step, before + size - comparison_step, comparison_step) == 0) {
    size -= comparison_step;
  }
  while (size > 0 && now[size - 1] == before[size - 1]) --size;
  return size;
}

}  // namespace mpimedic::guard
