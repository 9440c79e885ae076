// What the guard knows of a datatype, worked out once and kept until MPI destroys the type.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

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

  // Asks about the few addresses that tell whether any of the elements lies on a GPU.
  template <class IsGpu>
  bool touches_gpu(std::uintptr_t address, std::int64_t count, const IsGpu& is_gpu) const {
    if (dense) return is_gpu(address);
    for (const std::int64_t probe : probes) {
      if (is_gpu(address + probe)) return true;
    }
    return !probes.empty() &&
           is_gpu(address + static_cast<std::uintptr_t>(count - 1) * bounds.extent + probes.front());
  }
};

// Null for a handle that MPI is going to reject. The plan lives as long as the type, unless shared.
const TypePlan* plan_of(abi::Handle type);

// These two make no MPI call, and know only types that a call has used before. The second misses some,
// and serves only to tell that a buffer is on the host.
bool is_known_predefined(abi::Handle type);
const TypePlan* known_derived_plan(abi::Handle type);
// As the program frees it. Open MPI does not tell us of its end if the program's own delete callback
// fails.
void doubt_derived_plan(abi::Handle type);

// MPI may have shut down, and its attribute keys with it.
void forget_type_key();

}  // namespace mpimedic::guard
