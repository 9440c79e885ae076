// The makers of the GPUs that mpimedic knows.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace mpimedic::record {

enum class GpuVendor : unsigned char { nvidia, amd, intel };

inline constexpr std::array gpu_vendors{GpuVendor::nvidia, GpuVendor::amd, GpuVendor::intel};

// A table with a row for each, in that order.
template <class Row>
struct ByVendor {
  Row nvidia, amd, intel;

  constexpr const Row& operator[](GpuVendor vendor) const {
    return vendor == GpuVendor::nvidia ? nvidia : vendor == GpuVendor::amd ? amd : intel;
  }
};

// As options, rules, messages and stored files have them.
inline constexpr std::array<std::string_view, 3> gpu_vendor_names{"nvidia", "amd", "intel"};

constexpr const auto& names_of(GpuVendor /*tag*/) { return gpu_vendor_names; }

// The software through which programs use them.
constexpr const char* runtime_of(GpuVendor vendor) {
  return ByVendor<const char*>{"CUDA", "ROCm", "Level Zero"}[vendor];
}

// Its driver brings shared memory to the host in a handler of SIGSEGV. So a system call fails on that memory,
// and so does any code once another handler has taken the signal.
constexpr bool migrates_by_signal(GpuVendor vendor) { return vendor == GpuVendor::intel; }

// A set of them. Records hold its bits as a number.
class GpuVendors {
 public:
  constexpr GpuVendors() = default;
  constexpr GpuVendors(GpuVendor vendor) : bits_(1U << static_cast<unsigned>(vendor)) {}

  static constexpr GpuVendors of_bits(std::uint64_t bits) {
    GpuVendors set;
    set.bits_ = bits % (1U << gpu_vendors.size());
    return set;
  }

  template <class Test>
  static constexpr GpuVendors where(const Test& test) {
    GpuVendors set;
    for (const GpuVendor vendor : gpu_vendors) {
      if (test(vendor)) set |= vendor;
    }
    return set;
  }

  constexpr unsigned bits() const { return bits_; }
  constexpr bool empty() const { return bits_ == 0; }
  constexpr bool has_any(GpuVendors others) const { return (bits_ & others.bits_) != 0; }
  constexpr GpuVendors or_else(GpuVendors others) const { return empty() ? others : *this; }

  // Nothing for none, and for several.
  constexpr std::optional<GpuVendor> only() const {
    for (const GpuVendor vendor : gpu_vendors) {
      if (*this == vendor) return vendor;
    }
    return std::nullopt;
  }

  constexpr GpuVendors& operator|=(GpuVendors others) { return bits_ |= others.bits_, *this; }
  constexpr bool operator==(const GpuVendors&) const = default;

 private:
  unsigned bits_ = 0;
};

}  // namespace mpimedic::record
