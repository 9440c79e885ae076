#include "traffic.hpp"

namespace sim {

void TrafficMeter::note(const Allocation& allocation, CUdeviceptr address, bool stores) {
  constexpr size_t sector_bytes = 32;
  std::vector<bool>& seen = seen_[allocation.base];
  const size_t index = (address - allocation.base) / sector_bytes * 2 + (stores ? 1 : 0);
  if (index >= seen.size()) seen.resize(2 * index + 2);
  if (seen[index]) return;
  seen[index] = true;
  (allocation.on_gpu() ? traffic_.device : traffic_.host) += sector_bytes;
}

void TrafficHistory::remember(const ptx::Launch& launch, const Traffic& traffic) {
  by_parameters_[{launch.grid, launch.parameters}] = by_grid_[launch.grid] = last_ = traffic;
}

Traffic TrafficHistory::expected(const ptx::Launch& launch) const {
  if (const auto same = by_parameters_.find({launch.grid, launch.parameters}); same != by_parameters_.end())
    return same->second;
  const auto alike = by_grid_.find(launch.grid);
  return alike != by_grid_.end() ? alike->second : last_;
}

}  // namespace sim
