#include "mpi/support/buffer.hpp"

#include <algorithm>
#include <array>
#include <cstring>

namespace mpimedic::test {
namespace {

constexpr std::ptrdiff_t margin = 64;

// data() is inside the allocation, so that it names one buffer, and as well aligned, whatever the lower
// bound.
std::ptrdiff_t origin_for(Span span) { return margin - (std::min<std::ptrdiff_t>(span.lower, 0) & -margin); }

}  // namespace

const char* name_of(Memory memory) {
  constexpr std::array names{"host", "pinned", "device", "pool", "managed"};
  return names.at(static_cast<std::size_t>(memory));
}

Buffer::Buffer(Memory memory, Span span, int device)
    : memory_(driver::wanted() ? memory : Memory::host),
      device_(device),
      origin_(origin_for(span)),
      size_(origin_ + std::max<std::ptrdiff_t>(span.upper, 0) + margin),
      allocation_(memory_, size_, device),
      start_(allocation_.data()) {
  copy(start_, blank_bytes(size_).data(), size_);
  if (on_gpu()) writes_ = std::make_unique<WriteLog>(start_, size_);
}

Buffer::Buffer(Memory memory, std::size_t bytes, int device)
    : Buffer(memory, Span{0, static_cast<std::ptrdiff_t>(bytes)}, device) {}

void Buffer::copy(void* to, const void* from, std::size_t bytes) const {
  if (bytes == 0) return;
  if (on_gpu()) {
    driver::copy(to, from, bytes, device_);
  } else {
    std::memcpy(to, from, bytes);
  }
}

Bytes Buffer::image() const {
  Bytes image(size_);
  copy(image.data(), start_, size_);
  return image;
}

void Buffer::set_image(const Bytes& image) { write(image, -origin_); }

void Buffer::write(const Bytes& bytes, std::ptrdiff_t offset) {
  earlier_needless_write_ = needless_write();
  copy(at(offset), bytes.data(), bytes.size());
  if (writes_) writes_->clear();
}

std::string Buffer::needless_write() const {
  if (!writes_ || !earlier_needless_write_.empty()) return earlier_needless_write_;
  const std::vector<WriteLog::Range> ranges = writes_->ranges();
  if (ranges.empty()) return {};
  const Bytes now = image();
  for (const auto [begin, end] : ranges) {
    for (std::size_t i = begin; i < end; ++i) {
      if (!read_only_ && now[i] != blank_byte(i)) continue;
      return "a copy wrote byte " + std::to_string(static_cast<std::ptrdiff_t>(i) - origin_) + " of " +
             (read_only_ ? "read-only " : "") + name_of(memory_) + " memory, which MPI leaves alone";
    }
  }
  return {};
}

std::string Buffer::deviation_from(const Bytes& bytes, std::ptrdiff_t offset) const {
  Bytes expected = blank_bytes(size_);
  std::ranges::copy(bytes, expected.begin() + origin_ + offset);
  const std::string found = difference(image(), expected, origin_);
  return found.empty() ? needless_write() : found;
}

}  // namespace mpimedic::test
