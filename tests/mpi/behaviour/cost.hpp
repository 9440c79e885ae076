// What a piece of work costs, in the simulator's counts.
#pragma once

#include <functional>

#include "mpi/support/driver.hpp"

namespace mpimedic::test {

inline driver::Counters cost_of(const std::function<void()>& work) {
  const driver::Counters before = driver::counters();
  work();
  driver::Counters cost = driver::counters();
#define SUBTRACT(counter) cost.counter -= before.counter;
  CUDA_SIM_COUNTERS(SUBTRACT)
#undef SUBTRACT
  return cost;
}

// How often the guard has called malloc in this thread.
std::uint64_t guard_allocations();

}  // namespace mpimedic::test
