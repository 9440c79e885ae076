// HIP's many spellings of a copy, and memset.
#include "runtime.hpp"

namespace sim {
namespace {

struct Queueing {
  bool is_async = false;
  hipStream_t stream = nullptr;
};

Queueing async(hipStream_t stream) { return {true, stream}; }

bool stays_queued(const Ends& ends, Queueing how) {
  // HIP documents that a copy with pageable memory is never asynchronous.
  if (ends.to == nullptr || ends.from == nullptr) return false;
  // SYNC_MEMOPS counts only if both ends have it.
  return how.is_async ||
         (ends.to->hidden() && ends.from->hidden() && !(ends.to->sync_memops && ends.from->sync_memops));
}

// A real HIP looks the addresses up, whatever the direction says.
void check_direction(unsigned kind, const Ends& ends) {
  require(kind <= hipMemcpyDefault, hipErrorInvalidMemcpyDirection, "no such direction");
  if (kind == hipMemcpyDefault) return;
  const auto agrees = [](const Allocation* end, bool says_device) {
    return says_device ? end != nullptr : end == nullptr || !end->hidden();
  };
  require_argument(agrees(ends.to, kind == hipMemcpyHostToDevice || kind == hipMemcpyDeviceToDevice) &&
                       agrees(ends.from, kind == hipMemcpyDeviceToHost || kind == hipMemcpyDeviceToDevice),
                   "the direction is not true");
}

void run_copy(Runtime& state, const Copy& copy, unsigned kind, Queueing how) {
  const StreamRef queue = state.stream(how.stream);
  if (!how.is_async) state.captures.admit_unsafe_call();
  if (is_empty(copy)) return;
  locate_ends(state, copy);
  const Ends pinned{state.find_or_lock(copy.to.start), state.find_or_lock(copy.from.start)};
  check_direction(kind, pinned);
  queue.enqueue(work_of(state, copy, admit(state, copy, is_default_stream(how.stream))));
  if (!stays_queued(pinned, how) && !queue.stream->capture) queue.context->finish(*queue.stream);
}

hipError_t copy_flat(const char* call, void* to, const void* from, size_t bytes, unsigned kind,
                     Queueing how = {}) {
  return hip_call(call, [&](Runtime& state) { run_copy(state, flat_copy(to, from, bytes), kind, how); });
}

hipError_t copy_rows(const char* call, void* to, size_t to_pitch, const void* from, size_t from_pitch,
                     Shape shape, unsigned kind, Queueing how = {}) {
  return hip_call(call, [&](Runtime& state) {
    require(std::min(to_pitch, from_pitch) >= shape.width, hipErrorInvalidPitchValue,
            "a pitch is below the width");
    run_copy(state,
             copy_between({Place::any, address_of(to), to_pitch}, {Place::any, address_of(from), from_pitch},
                          shape),
             kind, how);
  });
}

Placement placement_at(const hipPitchedPtr& array, const hipPos& corner) {
  require_argument(array.pitch < INT32_MAX, "a pitch is not below 2^31-1");
  return {Place::any,
          address_of(array.ptr),
          array.pitch,
          corner.x,
          corner.y,
          corner.z,
          checked_multiply_add(array.pitch, array.ysize, 0)};
}

hipError_t copy_box(const char* call, const hipMemcpy3DParms* box, Queueing how = {}) {
  return hip_call(call, [&](Runtime& state) {
    require(pointee(box).srcArray == nullptr && box->dstArray == nullptr, kNotSupported,
            "arrays are not simulated");
    const Shape shape{box->extent.width, box->extent.height, box->extent.depth};
    run_copy(
        state,
        copy_between(placement_at(box->dstPtr, box->dstPos), placement_at(box->srcPtr, box->srcPos), shape),
        box->kind, how);
  });
}

struct Rows {
  size_t count = 1, pitch = 0;
};

template <class Element>
hipError_t fill(const char* call, void* start, Element value, size_t count, Queueing how = {},
                Rows rows = {}) {
  return hip_call(call, [&](Runtime& state) {
    const StreamRef queue = state.stream(how.stream);
    if (!how.is_async) state.captures.admit_unsafe_call();
    if (count == 0 || rows.count == 0) return;
    const size_t bytes = checked_multiply_add(count, sizeof value, 0);
    require_argument(rows.count == 1 || rows.pitch >= bytes, "a pitch is below the width");
    const Allocation& target =
        fill_target(state, address_of(start), checked_multiply_add(rows.count - 1, rows.pitch, bytes));
    for (size_t row = 0; row < rows.count; ++row)
      queue.enqueue(work_of_fill(state, address_of(start) + row * rows.pitch, bytes, &value, sizeof value));
    if (!how.is_async && (!target.hidden() || target.sync_memops)) queue.context->finish(*queue.stream);
  });
}

}  // namespace

extern "C" {

hipError_t hipMemcpy(void* to, const void* from, size_t bytes, unsigned kind) {
  return copy_flat(__func__, to, from, bytes, kind);
}

hipError_t hipMemcpyAsync(void* to, const void* from, size_t bytes, unsigned kind, hipStream_t stream) {
  return copy_flat(__func__, to, from, bytes, kind, async(stream));
}

hipError_t hipMemcpyWithStream(void* to, const void* from, size_t bytes, unsigned kind, hipStream_t stream) {
  return copy_flat(__func__, to, from, bytes, kind, {false, stream});
}

hipError_t hipMemcpyHtoD(void* to, void* from, size_t bytes) {
  return copy_flat(__func__, to, from, bytes, hipMemcpyHostToDevice);
}

hipError_t hipMemcpyDtoH(void* to, void* from, size_t bytes) {
  return copy_flat(__func__, to, from, bytes, hipMemcpyDeviceToHost);
}

hipError_t hipMemcpyDtoD(void* to, void* from, size_t bytes) {
  return copy_flat(__func__, to, from, bytes, hipMemcpyDeviceToDevice);
}

hipError_t hipMemcpyHtoDAsync(void* to, void* from, size_t bytes, hipStream_t stream) {
  return copy_flat(__func__, to, from, bytes, hipMemcpyHostToDevice, async(stream));
}

hipError_t hipMemcpyDtoHAsync(void* to, void* from, size_t bytes, hipStream_t stream) {
  return copy_flat(__func__, to, from, bytes, hipMemcpyDeviceToHost, async(stream));
}

hipError_t hipMemcpyDtoDAsync(void* to, void* from, size_t bytes, hipStream_t stream) {
  return copy_flat(__func__, to, from, bytes, hipMemcpyDeviceToDevice, async(stream));
}

hipError_t hipMemcpyPeer(void* to, int /*to_ordinal*/, const void* from, int /*from_ordinal*/, size_t bytes) {
  return copy_flat(__func__, to, from, bytes, hipMemcpyDeviceToDevice);
}

hipError_t hipMemcpyPeerAsync(void* to, int /*to_ordinal*/, const void* from, int /*from_ordinal*/,
                              size_t bytes, hipStream_t stream) {
  return copy_flat(__func__, to, from, bytes, hipMemcpyDeviceToDevice, async(stream));
}

hipError_t hipMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                       size_t height, unsigned kind) {
  return copy_rows(__func__, to, to_pitch, from, from_pitch, {width, height}, kind);
}

hipError_t hipMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                            size_t height, unsigned kind, hipStream_t stream) {
  return copy_rows(__func__, to, to_pitch, from, from_pitch, {width, height}, kind, async(stream));
}

hipError_t hipMemcpy3D(const hipMemcpy3DParms* box) { return copy_box(__func__, box); }

hipError_t hipMemcpy3DAsync(const hipMemcpy3DParms* box, hipStream_t stream) {
  return copy_box(__func__, box, async(stream));
}

hipError_t hipMemset(void* start, int value, size_t bytes) {
  return fill<std::uint8_t>(__func__, start, value, bytes);
}

hipError_t hipMemsetAsync(void* start, int value, size_t bytes, hipStream_t stream) {
  return fill<std::uint8_t>(__func__, start, value, bytes, async(stream));
}

hipError_t hipMemsetD8(void* start, unsigned char value, size_t count) {
  return fill(__func__, start, value, count);
}

hipError_t hipMemsetD8Async(void* start, unsigned char value, size_t count, hipStream_t stream) {
  return fill(__func__, start, value, count, async(stream));
}

hipError_t hipMemsetD16(void* start, unsigned short value, size_t count) {
  return fill(__func__, start, value, count);
}

hipError_t hipMemsetD16Async(void* start, unsigned short value, size_t count, hipStream_t stream) {
  return fill(__func__, start, value, count, async(stream));
}

hipError_t hipMemsetD32(void* start, int value, size_t count) { return fill(__func__, start, value, count); }

hipError_t hipMemsetD32Async(void* start, int value, size_t count, hipStream_t stream) {
  return fill(__func__, start, value, count, async(stream));
}

hipError_t hipMemset2D(void* start, size_t pitch, int value, size_t width, size_t height) {
  return fill<std::uint8_t>(__func__, start, value, width, {}, {height, pitch});
}

hipError_t hipMemset2DAsync(void* start, size_t pitch, int value, size_t width, size_t height,
                            hipStream_t stream) {
  return fill<std::uint8_t>(__func__, start, value, width, async(stream), {height, pitch});
}

}  // extern "C"
}  // namespace sim
