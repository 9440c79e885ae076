#include "probe/buffers.hpp"

#include <cstdlib>
#include <cstring>

namespace mpimedic::probe {

Buffer::Buffer(const Gpu& gpu, record::Memory memory, std::size_t bytes) : bytes_(bytes) {
  if (memory == record::Memory::host) {
    address_ = std::malloc(bytes);
  } else if (gpu.usable() && has_memory(gpu.vendor(), memory)) {
    gpu_ = &gpu;
    address_ = gpu.allocate(memory, bytes);
  }
}

void Buffer::copy(void* to, const void* from, std::size_t bytes) const {
  if (gpu_ != nullptr) return gpu_->copy(to, from, bytes);
  std::memcpy(to, from, bytes);
}

void Buffer::write(const Values& values) const {
  copy(address_, values.data(), values.size() * sizeof(double));
}

Values Buffer::read(std::size_t count) const {
  Values values(count);
  copy(values.data(), address_, count * sizeof(double));
  return values;
}

Buffers::Buffers(const Gpu& gpu, std::size_t largest_message) {
  const std::size_t bytes = 2 * largest_message + record::large_bytes * 2;
  for (std::size_t kind = 0; kind < pairs_.size(); ++kind) {
    const auto memory = static_cast<record::Memory>(kind);
    pairs_[kind] = {{gpu, memory, bytes}, {gpu, memory, bytes}};
  }
}

}  // namespace mpimedic::probe
