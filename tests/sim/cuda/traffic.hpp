// How many bytes a kernel moves, for the cost model. Only running it tells, so a launch is taken to move what
// the last one like it did.
#pragma once

#include <map>
#include <vector>

#include "costs.hpp"
#include "ptx/interpreter.hpp"

namespace sim {

// Counts each sector of 32 bytes once if it is read, and once if it is written, as caches make it.
class TrafficMeter {
 public:
  void note(const Allocation& allocation, CUdeviceptr address, bool stores);
  const Traffic& traffic() const { return traffic_; }

 private:
  std::map<CUdeviceptr, std::vector<bool>> seen_;  // by allocation
  Traffic traffic_;
};

// The launches of one kernel.
class TrafficHistory {
 public:
  void remember(const ptx::Launch& launch, const Traffic& traffic);
  // That of the same parameters, or else of the same number of threads, or else of the last launch.
  Traffic expected(const ptx::Launch& launch) const;

 private:
  std::map<std::pair<ptx::Extent, std::vector<ptx::Word>>, Traffic> by_parameters_;
  std::map<ptx::Extent, Traffic> by_grid_;
  Traffic last_;
};

}  // namespace sim
