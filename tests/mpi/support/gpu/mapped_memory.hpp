#pragma once

#include <cstddef>

namespace mpimedic::test::driver {

// Memory of device 0 from cuMemMap or hipMemMap, as a growing allocator makes it: one mapping for each page,
// at the start of a larger reservation.
class MappedMemory {
 public:
  static constexpr std::size_t page_bytes = 2 << 20;
  static constexpr std::size_t spare_bytes = 8 * page_bytes;

  explicit MappedMemory(std::size_t bytes, std::size_t page = page_bytes);
  MappedMemory(const MappedMemory&) = delete;
  MappedMemory& operator=(const MappedMemory&) = delete;
  ~MappedMemory();

  void* data() const { return start_; }

 private:
  std::byte* start_ = nullptr;
  std::size_t page_, bytes_;
};

}  // namespace mpimedic::test::driver
