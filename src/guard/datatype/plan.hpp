// What the guard knows of a datatype, worked out once and kept until MPI destroys the type.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "device/device.hpp"
#include "guard/datatype/flatten.hpp"

namespace mpimedic::guard {

struct TypePlan : std::enable_shared_from_this<TypePlan> {
  TypeBounds bounds;
  std::optional<FlatType> flat;
  // Its elements lie in memory exactly as they do in a message.
  bool dense = false;
  // Ascending offsets of bytes of an element. If all are host memory, so is the element.
  std::vector<std::int64_t> probes;
  mutable std::atomic<bool> known_committed{false};

  // Whether a GPU would need a kernel to pack it well.
  bool is_irregular() const { return flat && flat->layout.runs().size() > 16; }

  // Asks about the few addresses that tell whether any of the elements lies on a GPU.
  template <class IsGpu>
  bool touches_gpu(std::uintptr_t address, std::int64_t count, const IsGpu& is_gpu) const {
    if (dense) return is_gpu(address);
    const std::uintptr_t granule_mask = ~(device::address_granule() - 1);
    std::uintptr_t last_granule = 1;
    const auto is_gpu_at = [&](std::uintptr_t at) {
      return std::exchange(last_granule, at & granule_mask) != (at & granule_mask) && is_gpu(at);
    };
    for (const std::int64_t probe : probes) {
      if (is_gpu_at(address + probe)) return true;
    }
    return !probes.empty() &&
           is_gpu_at(address + static_cast<std::uintptr_t>(count - 1) * bounds.extent + probes.front());
  }
};

// Visits the runs of `count` elements of a flat type, as far as the first `limit` packed bytes reach.
template <class Visit>
void for_each_run(const TypePlan& plan, std::int64_t count, std::int64_t limit, const Visit& visit) {
  if (count == 0 || limit <= 0) return;
  if (plan.dense) return visit(Run{0, 0, std::min(count * plan.bounds.size, limit)});
  for (Run run : plan.flat->layout.runs()) {
    run.repeat({count, plan.bounds.extent, plan.bounds.size});
    clip(run, limit, std::ref(visit));
  }
}

// Null for a handle that MPI is going to reject. The plan lives as long as the type, unless shared.
const TypePlan* plan_of(abi::Handle type);

// These two make no MPI call, and know only types that a call has used before. The second misses some,
// and serves only to tell that a buffer is on the host.
const TypePlan* known_predefined_plan(abi::Handle type);
const TypePlan* known_derived_plan(abi::Handle type);
// As the program frees it. Open MPI does not tell us of its end if the program's own delete callback
// fails.
void doubt_derived_plan(abi::Handle type);

// MPI may have shut down, and its attribute keys with it.
void forget_type_key();

}  // namespace mpimedic::guard
