// Addresses as numbers, since the CPU may not follow those of a device.
#pragma once

#include <cstddef>
#include <cstdint>

namespace sim {

using std::size_t;
using Address = unsigned long long;
using ContextHandle = struct OpaqueContext*;

constexpr size_t kHostPageBytes = 4096;

inline Address address_of(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }
inline std::byte* pointer_to(Address address) { return reinterpret_cast<std::byte*>(address); }

constexpr size_t round_up(size_t value, size_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

}  // namespace sim
