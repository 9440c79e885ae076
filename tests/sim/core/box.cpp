#include "box.hpp"

#include <algorithm>
#include <cstring>

namespace sim {
namespace {

Copy::Side side_from(const Placement& at, const Shape& shape) {
  // A pitch that the copy does not need may be left 0.
  if (at.row_pitch != 0 || shape.height > 1 || shape.depth > 1)
    require_argument(at.row_pitch >= checked_multiply_add(1, at.x, shape.width),
                     "a pitch is below the width");
  if (shape.depth > 1)
    require_argument(at.slice_pitch >= checked_multiply_add(at.row_pitch, shape.height, 0),
                     "a slice has fewer rows than the copy");
  const size_t offset =
      checked_multiply_add(at.z, at.slice_pitch, checked_multiply_add(at.y, at.row_pitch, at.x));
  return {at.place, checked_multiply_add(1, at.base, offset), at.row_pitch, at.slice_pitch};
}

// The allocation that holds every byte of one side; null for pageable memory.
Allocation* locate(State& state, const Copy& copy, const Copy::Side& side) {
  const size_t slice_span = checked_multiply_add(copy.height - 1, side.row_pitch, copy.width);
  const size_t span = checked_multiply_add(copy.depth - 1, side.slice_pitch, slice_span);
  Allocation* found = state.memory.find(side.start);
  if (found == nullptr) {
    require_argument(side.place != Place::device, "a device address is in no allocation");
    require_argument(side.start != 0, "a copy from or to null");
    const Address last = checked_multiply_add(1, side.start, span - 1);
    require_argument(!state.memory.in_gpu_page(side.start) && !state.memory.in_gpu_page(last),
                     "a copy starts outside its allocation");
    return nullptr;
  }
  require_argument(side.place != Place::host || !found->hidden(), "a host address is device memory");
  require_argument(found->holds(side.start, span), "a copy runs past the end of its allocation");
  return found;
}

void move_bytes(State& state, const Copy& copy) {
  // Located again, since the memory may have been freed while the copy was queued.
  const Ends ends = locate_ends(state, copy);
  const auto reach = [&](Allocation* allocation, Address address) {
    return allocation != nullptr ? allocation->reach(address, copy.width) : pointer_to(address);
  };
  for (size_t z = 0; z < copy.depth; ++z) {
    for (size_t y = 0; y < copy.height; ++y) {
      const Address to = copy.to.start + z * copy.to.slice_pitch + y * copy.to.row_pitch;
      const Address from = copy.from.start + z * copy.from.slice_pitch + y * copy.from.row_pitch;
      std::memmove(reach(ends.to, to), reach(ends.from, from), copy.width);
      if (on_gpu(ends.to)) state.observe_write(to, copy.width);
    }
  }
}

// A caller may mark the ends of a buffer, and look whether they have been written.
void move_ends(State& state, const Copy& copy) {
  const size_t bytes = std::min<size_t>(copy.width, 64);
  const auto end_of = [&](const Copy::Side& side) {
    const size_t last_row = (copy.depth - 1) * side.slice_pitch + (copy.height - 1) * side.row_pitch;
    return Copy::Side{side.place, side.start + last_row + copy.width - bytes};
  };
  move_bytes(state, {copy.to, copy.from, bytes});
  move_bytes(state, {end_of(copy.to), end_of(copy.from), bytes});
}

}  // namespace

Copy copy_between(Placement to, Placement from, const Shape& shape, Quirk quirk) {
  for (Placement* at : {&to, &from}) {
    if (quirk == Quirk::ignores_offset) at->x = at->y = at->z = 0;
  }
  Copy copy{side_from(to, shape), side_from(from, shape), shape.width, shape.height, shape.depth};
  for (Copy::Side* side : {&copy.to, &copy.from}) {
    if (quirk == Quirk::ignores_pitch) side->row_pitch = shape.width;
    if (quirk == Quirk::ignores_slice_pitch) side->slice_pitch = side->row_pitch * shape.height;
  }
  return copy;
}

Ends locate_ends(State& state, const Copy& copy) {
  if (is_empty(copy)) return {};
  return {locate(state, copy, copy.to), locate(state, copy, copy.from)};
}

Ends admit(State& state, const Copy& copy, bool on_default_stream) {
  SimCounters& counters = state.counters;
  const Ends ends = locate_ends(state, copy);
  const size_t bytes = copy.width * copy.height * copy.depth;
  ++counters.copies;
  if (on_default_stream) ++counters.default_stream_copies;
  if (on_gpu(ends.from)) {
    ++(on_gpu(ends.to) ? counters.copies_on_device : counters.copies_to_host);
    (on_gpu(ends.to) ? counters.bytes_on_device : counters.bytes_to_host) += bytes;
  } else if (on_gpu(ends.to)) {
    ++counters.copies_to_device;
    counters.bytes_to_device += bytes;
  }
  return ends;
}

// Queued work insists on the GPU memory that it was given, and does not take its address for host memory.
Work work_of(State& state, Copy copy, const Ends& ends) {
  if (is_empty(copy)) return [] {};
  if (on_gpu(ends.to)) copy.to.place = Place::device;
  if (on_gpu(ends.from)) copy.from.place = Place::device;
  const bool skipped =
      state.skips(copy.width * copy.height * copy.depth, on_gpu(ends.to) && on_gpu(ends.from));
  return [&state, copy, move = skipped ? move_ends : move_bytes] {
    try {
      move(state, copy);
    } catch (const Error&) {
      throw Error{kIllegalAddress, "memory was freed while a copy of it was queued"};
    }
  };
}

Allocation& fill_target(State& state, Address start, size_t bytes, int otherwise) {
  Allocation* found = state.memory.find(start);
  if (found == nullptr || !found->holds(start, bytes))
    throw Error{otherwise, "a memset leaves its allocation"};
  return *found;
}

Work work_of_fill(State& state, Address start, size_t bytes, const void* pattern, size_t pattern_bytes) {
  if (bytes == 0 || state.skips(bytes, true)) return [] {};
  return [&state, start, bytes,
          first = std::string(static_cast<const char*>(pattern), std::min(pattern_bytes, bytes))] {
    std::byte* target = fill_target(state, start, bytes, kIllegalAddress).reach(start, bytes);
    std::memcpy(target, first.data(), first.size());
    for (size_t done = first.size(); done < bytes; done *= 2)
      std::memcpy(target + done, target, std::min(done, bytes - done));
  };
}

}  // namespace sim
