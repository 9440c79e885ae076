// Turns a datatype's tree of constructors into a layout and a signature.
#pragma once

#include <cstdint>
#include <optional>

#include "abi/abi.hpp"
#include "guard/datatype/layout.hpp"
#include "guard/datatype/signature.hpp"

namespace mpimedic::guard {

inline constexpr int max_type_nesting = 256;

// What MPI says of a type. Bounds are always asked for, since MPIs differ in how they pad and resize.
struct TypeBounds {
  std::int64_t size = 0, lower_bound = 0, extent = 0, true_lower_bound = 0, true_extent = 0;

  static TypeBounds of(abi::Handle type);
};

struct FlatType {
  Layout layout;
  Signature signature;
  bool has_padded_pair = false;  // such as MPI_DOUBLE_INT, which the signature holds as its two members
};

// Nothing if the type has an unknown constructor, nests too deeply, or contradicts MPI's size or bounds.
std::optional<FlatType> flatten(abi::Handle type);

}  // namespace mpimedic::guard
