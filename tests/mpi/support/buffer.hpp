// One allocation of any kind of memory, blank at first, with a margin on both sides.
#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "mpi/support/bytes.hpp"
#include "mpi/support/driver.hpp"
#include "mpi/support/write_log.hpp"

namespace mpimedic::test {

const char* name_of(Memory memory);

// The bytes that a call may reach, relative to the address that it is given.
struct Span {
  std::ptrdiff_t lower = 0;
  std::ptrdiff_t upper = 0;
};

class Buffer {
 public:
  Buffer(Memory memory, Span span, int device = 0);
  Buffer(Memory memory, std::size_t bytes, int device = 0);
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  // The address to give to MPI.
  void* data() const { return at(0); }
  void* at(std::ptrdiff_t offset) const { return start_ + origin_ + offset; }

  // An image is the whole allocation, margins included. data() is at origin() in it.
  std::ptrdiff_t origin() const { return origin_; }
  Memory memory() const { return memory_; }
  Bytes image() const;
  void set_image(const Bytes& image);
  void write(const Bytes& bytes, std::ptrdiff_t offset = 0);

  // From now on any write but the test's own is needless.
  void make_read_only() { read_only_ = true; }

  // These return a description of what is wrong, or nothing.
  // A copy since the test's last write has rewritten a blank byte, or written a read-only buffer.
  std::string needless_write() const;
  // The buffer holds anything but `bytes` at `offset` amid blanks, or it suffered a needless write.
  std::string deviation_from(const Bytes& bytes, std::ptrdiff_t offset = 0) const;

 private:
  bool on_gpu() const { return memory_ != Memory::host && memory_ != Memory::pinned; }
  void copy(void* to, const void* from, std::size_t bytes) const;

  Memory memory_;
  int device_;
  std::ptrdiff_t origin_;
  std::size_t size_;
  driver::Allocation allocation_;
  std::byte* start_;
  bool read_only_ = false;
  std::unique_ptr<WriteLog> writes_;
  std::string earlier_needless_write_;
};

}  // namespace mpimedic::test
