// A random layout, beside the plain list of its bytes' offsets in message order.
#pragma once

#include <cstdint>
#include <random>
#include <vector>

#include "guard/datatype/layout.hpp"

namespace mpimedic::guard {

struct ModelledLayout {
  Layout layout;
  std::vector<std::int64_t> offsets;

  void append(const ModelledLayout& next, std::int64_t offset) {
    layout.append(next.layout, offset);
    for (const std::int64_t at : next.offsets) offsets.push_back(at + offset);
  }
};

inline ModelledLayout random_layout(std::mt19937& random, int depth) {
  const auto between = [&](int low, int high) { return std::uniform_int_distribution(low, high)(random); };
  ModelledLayout made;
  if (depth == 0) {
    made.layout = Layout::contiguous(between(1, 4));
    for (std::int64_t at = 0; at < made.layout.size(); ++at) made.offsets.push_back(at);
    return made;
  }
  const ModelledLayout inner = random_layout(random, depth - 1);
  const int count = between(1, 5);
  // Multiples of one unit, so that blocks often touch and strides often nest.
  const std::int64_t stride = between(-2, 6) * (between(0, 1) == 0 ? inner.layout.size() : 4);
  const int style = between(0, 2);
  for (int i = 0; i < count; ++i) {
    if (style == 2) {
      made.append(random_layout(random, between(0, depth - 1)), between(-50, 50));
    } else {
      made.append(inner, i * stride);
    }
  }
  made.layout.fold();
  if (style == 0) made.layout = inner.layout.repeated(count, stride);
  return made;
}

}  // namespace mpimedic::guard
