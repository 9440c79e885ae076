// A buffer to send from and one to receive into, in each kind of memory.
#pragma once

#include <array>
#include <vector>

#include "probe/gpu.hpp"

namespace mpimedic::probe {

using Values = std::vector<double>;

class Buffer {
 public:
  Buffer() = default;
  Buffer(const Gpu& gpu, record::Memory memory, std::size_t bytes);

  // Null if there is no such memory.
  void* address() const { return address_; }
  std::size_t bytes() const { return bytes_; }

  void write(const Values& values) const;
  Values read(std::size_t count) const;

 private:
  void copy(void* to, const void* from, std::size_t bytes) const;

  const Gpu* gpu_ = nullptr;  // null for host memory
  void* address_ = nullptr;
  std::size_t bytes_ = 0;
};

struct BufferPair {
  Buffer send, receive;

  bool exists() const { return send.address() != nullptr && receive.address() != nullptr; }
};

class Buffers {
 public:
  // With room for a message of this size, its holes and a margin.
  Buffers(const Gpu& gpu, std::size_t largest_message);

  const BufferPair& in(record::Memory memory) const { return pairs_[static_cast<std::size_t>(memory)]; }

 private:
  std::array<BufferPair, record::memory_names.size()> pairs_;
};

}  // namespace mpimedic::probe
