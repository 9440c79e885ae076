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
};

// Null for a handle that MPI is going to reject. The plan lives as long as the type, unless shared.
const TypePlan* plan_of(abi::Handle type);

// Whether the type is predefined, and a call has used it before. This makes no MPI call.
bool is_known_predefined(abi::Handle type);

// MPI may have shut down, and its attribute keys with it.
void forget_type_key();

}  // namespace mpimedic::guard
