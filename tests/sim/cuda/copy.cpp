#include "copy.hpp"

#include <algorithm>

namespace sim {
namespace {

// A real driver returns from a copy from pageable memory once it holds the last bytes in a buffer of its own.
constexpr size_t kStagedCopyBytes = 1 << 20;
// On an H100 a flat copy to the device uses the compute engine at 16 KiB, and not at 32. Nobody has measured
// between.
constexpr size_t kCopyEngineFromBytes = 32 << 10;

Place place_of(CUmemorytype type) {
  require_argument(
      type == CU_MEMORYTYPE_HOST || type == CU_MEMORYTYPE_DEVICE || type == CU_MEMORYTYPE_UNIFIED,
      "the memory type must be HOST, DEVICE or UNIFIED");
  return type == CU_MEMORYTYPE_HOST ? Place::host : type == CU_MEMORYTYPE_DEVICE ? Place::device : Place::any;
}

template <class Box>
Placement destination_of(const Box& box) {
  const Place place = place_of(box.dstMemoryType);
  return {place, place == Place::host ? address_of(box.dstHost) : box.dstDevice, box.dstPitch,
          box.dstXInBytes, box.dstY};
}

template <class Box>
Placement source_of(const Box& box) {
  const Place place = place_of(box.srcMemoryType);
  return {place, place == Place::host ? address_of(box.srcHost) : box.srcDevice, box.srcPitch,
          box.srcXInBytes, box.srcY};
}

Placement in_slices(Placement placement, size_t z, size_t rows, const Shape& shape) {
  // A height that the copy does not need may be left 0.
  require_argument(
      (rows == 0 && shape.depth <= 1) || rows >= checked_multiply_add(1, placement.y, shape.height),
      "a slice has fewer rows than the copy");
  placement.z = z;
  placement.slice_pitch = checked_multiply_add(placement.row_pitch, rows, 0);
  return placement;
}

Cost cost_of(const Copy& copy, const Ends& ends) {
  const size_t rows = copy.height * copy.depth;
  const CopyShape shape{rows * copy.width, rows, copy.depth};
  if (!on_gpu(ends.to)) return cost_of_transfer(Engine::to_host, shape, ends.to == nullptr);
  if (on_gpu(ends.from)) return cost_of_copy_on_device(shape);
  const bool pageable = ends.from == nullptr;
  if (shape.bytes < kCopyEngineFromBytes && (pageable || rows == 1)) return cost_of_small_upload(shape.bytes);
  return cost_of_transfer(Engine::to_device, shape, pageable);
}

void enqueue(Driver& state, const StreamRef& queue, const Copy& copy, const Ends& ends, const Cost& cost,
             std::shared_ptr<std::vector<std::byte>> staged_source = nullptr) {
  state.count_engine_use(queue, cost);
  queue.enqueue([work = work_of(state, copy, ends), staged_source = std::move(staged_source)] { work(); },
                cost);
}

// The end of a flat copy from pageable memory stays queued, and its source may be reused at once.
void copy_through_staging(Driver& state, const StreamRef& legacy, Copy copy, const Cost& cost) {
  const size_t staged_bytes = std::min(copy.width, kStagedCopyBytes);
  copy.width -= staged_bytes;
  copy.to.place = Place::device;
  if (copy.width > 0) enqueue(state, legacy, copy, {}, {});
  legacy.context->finish(*legacy.stream);
  const std::byte* source = pointer_to(copy.from.start + copy.width);
  const auto staged = std::make_shared<std::vector<std::byte>>(source, source + staged_bytes);
  const Copy::Side to{Place::device, copy.to.start + copy.width};
  enqueue(state, legacy, {to, {Place::host, address_of(staged->data())}, staged_bytes}, {}, cost, staged);
}

}  // namespace

Copy copy_from(const CUDA_MEMCPY2D& box) {
  return copy_between(destination_of(box), source_of(box), {box.WidthInBytes, box.Height});
}

Copy copy_from(const CUDA_MEMCPY3D& box) {
  require_argument(box.reserved0 == nullptr && box.reserved1 == nullptr && box.srcLOD == 0 && box.dstLOD == 0,
                   "the reserved and LOD fields must be 0");
  const Shape shape{box.WidthInBytes, box.Height, box.Depth};
  return copy_between(in_slices(destination_of(box), box.dstZ, box.dstHeight, shape),
                      in_slices(source_of(box), box.srcZ, box.srcHeight, shape), shape);
}

Copy within_pitch_limit(const Copy& copy) {
  require_argument(std::max(copy.to.row_pitch, copy.from.row_pitch) <= kMaxPitch, "a pitch is above 2^31-1");
  return copy;
}

bool may_return_early(const Context& context, const Allocation& memory) {
  // Nobody has measured SYNC_MEMOPS on pool memory, so it is taken to do nothing there.
  return (context.flags & CU_CTX_SYNC_MEMOPS) == 0 && (!memory.sync_memops || memory.kind == Kind::pool);
}

void copy_async(Driver& state, const Copy& copy, CUstream stream) {
  const StreamRef queue = state.stream(stream);
  const Ends ends = admit(state, copy, is_default_stream(stream));
  if (!is_empty(copy)) enqueue(state, queue, copy, ends, cost_of(copy, ends));
}

void copy_sync(Driver& state, const Copy& copy) {
  const StreamRef legacy = state.stream(nullptr);
  state.context_for_unsafe_call();
  const Ends ends = admit(state, copy, true);
  if (is_empty(copy)) return;

  const auto lenient = [&](const Allocation* end) {
    return end != nullptr && end->hidden() && may_return_early(*legacy.context, *end);
  };
  if (lenient(ends.to) && ends.from == nullptr && copy.height == 1 && copy.depth == 1)
    return copy_through_staging(state, legacy, copy, cost_of(copy, ends));
  const bool stays_queued = lenient(ends.to) && lenient(ends.from);
  enqueue(state, legacy, copy, ends, cost_of(copy, ends));
  if (!stays_queued) legacy.context->finish(*legacy.stream);
}

}  // namespace sim
