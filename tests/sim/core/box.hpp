// Copies of any shape, as 3D boxes of bytes, and fills.
#pragma once

#include <functional>

#include "state.hpp"

namespace sim {

// Where the caller says that an address lies.
enum class Place { host, device, any };

struct Copy {
  struct Side {
    Place place;
    Address start;
    size_t row_pitch = 0;
    size_t slice_pitch = 0;
  };

  Side to, from;
  size_t width;
  size_t height = 1;
  size_t depth = 1;
};

struct Shape {
  size_t width, height = 1, depth = 1;
};

// A box's corner within a larger array.
struct Placement {
  Place place;
  Address base;
  size_t row_pitch;
  size_t x = 0, y = 0, z = 0;
  size_t slice_pitch = 0;
};

// Checks that each pitch holds its row or slice.
Copy copy_between(Placement to, Placement from, const Shape& shape, Quirk quirk = Quirk::none);

inline Copy flat_copy(const void* to, const void* from, size_t bytes) {
  return {{Place::any, address_of(to)}, {Place::any, address_of(from)}, bytes};
}

inline bool is_empty(const Copy& copy) { return copy.width == 0 || copy.height == 0 || copy.depth == 0; }

// The allocations that hold every byte of the two sides; null for pageable memory.
struct Ends {
  Allocation* to;
  Allocation* from;
};

inline bool on_gpu(const Allocation* allocation) { return allocation != nullptr && allocation->on_gpu(); }

Ends locate_ends(State& state, const Copy& copy);
// The same, and counts the copy.
Ends admit(State& state, const Copy& copy, bool on_default_stream = false);

using Work = std::function<void()>;

Work work_of(State& state, Copy copy, const Ends& ends);

Allocation& fill_target(State& state, Address start, size_t bytes, int otherwise = kInvalidValue);
Work work_of_fill(State& state, Address start, size_t bytes, const void* pattern, size_t pattern_bytes);

}  // namespace sim
