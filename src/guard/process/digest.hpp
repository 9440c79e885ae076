// FNV-1a. It tells things apart, and is no defence against a forger.
#pragma once

#include <cstdint>
#include <string_view>

namespace mpimedic::guard {

class Digest {
 public:
  Digest& add(std::string_view text) {
    for (const char letter : text) add_byte(static_cast<unsigned char>(letter));
    add_byte(0);
    return *this;
  }

  Digest& add(std::uint64_t number) {
    for (int shift = 0; shift < 64; shift += 8) add_byte(static_cast<unsigned char>(number >> shift));
    return *this;
  }

  std::uint64_t value() const { return value_; }

 private:
  void add_byte(unsigned char byte) { value_ = (value_ ^ byte) * 0x100000001b3; }

  std::uint64_t value_ = 0xcbf29ce484222325;
};

}  // namespace mpimedic::guard
