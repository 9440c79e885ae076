// What work costs on an H100 80GB with driver 580, in microseconds. Every figure comes from measurements of
// bare driver calls, which docs/simulator.md lists; none comes from a run of the guard.
#pragma once

#include <cstddef>

#include "../core/timeline.hpp"

namespace sim {

constexpr double kIpcOpen = 109;

struct CopyShape {
  std::size_t bytes, rows, slices;
};

// The bytes that a kernel reads, plus those that it writes.
struct Traffic {
  std::size_t device = 0, host = 0;
};

// By a copy engine, in either direction.
Cost cost_of_transfer(Engine engine, const CopyShape& shape, bool pageable);
// A small copy to the device, which the compute engine makes.
Cost cost_of_small_upload(std::size_t bytes);
Cost cost_of_copy_on_device(const CopyShape& shape);
Cost cost_of_kernel(const Traffic& traffic);
Cost cost_of_event();
double cost_of_pinning(std::size_t bytes);

}  // namespace sim
