// The host memory that MPI exposes in place of a window on a GPU.
//
// Peers write the shadow while kernels write the window. A snapshot of the last agreed state tells which
// side has changed a byte, and only such bytes are copied over, so neither side loses the other's writes.
#pragma once

#include <cstdint>
#include <mutex>

#include "guard/datatype/layout.hpp"
#include "guard/staging/host_pool.hpp"
#include "guard/staging/transfer.hpp"

namespace mpimedic::guard {

class Shadow {
 public:
  Shadow(std::uintptr_t window, std::int64_t size, std::int64_t displacement_unit,
         const device::Allocation& gpu);

  std::uintptr_t window() const { return window_; }
  std::byte* exposed() const { return exposed_.data(); }
  Interval addresses() const;

  // Lets peers see what the program has stored at these addresses.
  void publish(Interval addresses);
  // Lets the program see what peers have written.
  void refresh();

 private:
  bool window_exists() const;
  Layout changes_in(std::int64_t chunk, std::int64_t unit) const;
  void refresh_chunk(std::int64_t chunk);
  void move(Direction direction, std::int64_t chunk, const Layout& layout, std::byte* packed) const;
  void read_window(std::int64_t offset, std::int64_t bytes, std::byte* to) const;

  std::uintptr_t window_;
  std::int64_t size_;
  std::int64_t element_size_;
  device::Allocation gpu_;
  std::mutex mutex_;
  HostBlock exposed_, snapshot_;
};

}  // namespace mpimedic::guard
