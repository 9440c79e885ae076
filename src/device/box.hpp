// One flat or strided copy.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace mpimedic::device {

// One end of a copy of `slices` times `rows` times `width` bytes.
struct BoxEnd {
  std::uintptr_t address;
  std::size_t row_pitch = 0;
  std::size_t rows_per_slice = 0;

  std::size_t slice_pitch() const { return row_pitch * rows_per_slice; }
  std::uintptr_t row_at(std::size_t row, std::size_t slice) const {
    return address + row * row_pitch + slice * slice_pitch();
  }
};

struct Box {
  BoxEnd to, from;
  std::size_t width;
  std::size_t rows = 1;
  std::size_t slices = 1;

  bool is_flat() const { return rows == 1 && slices == 1; }
  std::size_t bytes() const { return width * rows * slices; }
  // From the first byte of that end to its last.
  std::size_t span_of(const BoxEnd& end) const {
    return end.row_at(rows - 1, slices - 1) - end.address + width;
  }
};

inline void copy_on_cpu(const Box& box) {
  for (std::size_t slice = 0; slice < box.slices; ++slice) {
    for (std::size_t row = 0; row < box.rows; ++row) {
      std::memcpy(reinterpret_cast<void*>(box.to.row_at(row, slice)),
                  reinterpret_cast<const void*>(box.from.row_at(row, slice)), box.width);
    }
  }
}

}  // namespace mpimedic::device
