// A range of GPU memory that a window exposes, and the host memory that MPI gets for it.
//
// A byte of GPU memory has one host copy and one snapshot, however many regions hold it. So what a peer
// writes through one window shows in every other at once.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "guard/windows/shadow.hpp"

namespace mpimedic::guard {

class Region {
 public:
  static constexpr std::int64_t alignment = 16;

  enum class Place {
    anywhere,
    aligned,        // it shares no copy with a region whose start is aligned otherwise
    at_the_window,  // for a dynamic window, whose origins name memory by its address
  };

  // Peers see what the memory holds now. Throws a Failure if it cannot have such a copy.
  Region(Interval addresses, Place place, std::int64_t displacement_unit = 1);
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;
  ~Region();

  Interval addresses() const { return addresses_; }
  std::byte* exposed() const { return exposed_; }

  // As a Shadow's.
  void publish(Interval addresses) const;
  bool refresh(Interval addresses) const;

 private:
  explicit Region(Interval addresses) : addresses_(addresses) {}

  void expose_anywhere();
  void expose_at_the_window();
  Interval own_part(Interval addresses) const;

  Interval addresses_;
  std::int64_t shift_ = 0;  // how much further into its page the copy of a byte lies
  std::vector<std::shared_ptr<Shadow>> shadows_;
  std::byte* exposed_ = nullptr;
  std::span<std::byte> own_mapping_;
  bool is_overlaid_ = false;
};

// Whether the driver lets the CPU use this GPU memory, so that any MPI can.
bool is_open_to_cpu(Interval addresses);

// Fills the host pages at `address` with other bytes, and sees whether the driver still reads `expected`
// there.
bool driver_ignores_host_pages(std::uintptr_t address, const std::vector<std::byte>& expected);

}  // namespace mpimedic::guard
