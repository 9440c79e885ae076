// The many spellings of a copy, and memset.
#include "copy.hpp"

namespace sim {
namespace {

Copy::Side host(const void* pointer) { return {Place::host, address_of(pointer)}; }
Copy::Side device(CUdeviceptr address) { return {Place::device, address}; }
Copy::Side unified(CUdeviceptr address) { return {Place::any, address}; }

CUresult flat_sync(const char* call, const Copy& copy) {
  return driver_call(call, [&](Driver& state) { copy_sync(state, copy); });
}

CUresult flat_async(const char* call, const Copy& copy, CUstream stream) {
  return driver_call(call, [&](Driver& state) { copy_async(state, copy, stream); });
}

CUresult rows_sync(const char* call, const CUDA_MEMCPY2D* box) {
  return driver_call(call, [&](Driver& state) { copy_sync(state, copy_from(pointee(box))); });
}

template <class Box>
CUresult box_async(const char* call, const Box* box, CUstream stream) {
  return driver_call(
      call, [&](Driver& state) { copy_async(state, within_pitch_limit(copy_from(pointee(box))), stream); });
}

enum class Spelling { plain, async };

template <class Element>
CUresult fill(const char* call, CUdeviceptr start, Element value, size_t count, CUstream stream,
              Spelling spelling) {
  return driver_call(call, [&](Driver& state) {
    const StreamRef queue = state.stream(stream);
    if (spelling == Spelling::plain) state.context_for_unsafe_call();
    if (count == 0) return;
    require_argument(start % sizeof value == 0, "a memset is not aligned to its elements");
    const size_t bytes = checked_multiply_add(count, sizeof value, 0);
    const Allocation& target = fill_target(state, start, bytes);
    const Cost cost = cost_of_kernel(target.on_gpu() ? Traffic{.device = bytes} : Traffic{.host = bytes});
    state.count_engine_use(queue, cost);
    queue.enqueue(work_of_fill(state, start, bytes, &value, sizeof value), cost);
    if (spelling == Spelling::plain && (!target.on_gpu() || !may_return_early(*queue.context, target)))
      queue.context->finish(*queue.stream);
  });
}

}  // namespace

extern "C" {

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  return flat_sync(__func__, {unified(to), unified(from), bytes});
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return flat_async(__func__, {unified(to), unified(from), bytes}, stream);
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void* from, size_t bytes) {
  return flat_sync(__func__, {device(to), host(from), bytes});
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  return flat_async(__func__, {device(to), host(from), bytes}, stream);
}

CUresult cuMemcpyDtoH_v2(void* to, CUdeviceptr from, size_t bytes) {
  return flat_sync(__func__, {host(to), device(from), bytes});
}

CUresult cuMemcpyDtoHAsync_v2(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return flat_async(__func__, {host(to), device(from), bytes}, stream);
}

CUresult cuMemcpyDtoD_v2(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  return flat_sync(__func__, {device(to), device(from), bytes});
}

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return flat_async(__func__, {device(to), device(from), bytes}, stream);
}

CUresult cuMemcpy2D_v2(const CUDA_MEMCPY2D* box) { return rows_sync(__func__, box); }
CUresult cuMemcpy2DUnaligned_v2(const CUDA_MEMCPY2D* box) { return rows_sync(__func__, box); }

CUresult cuMemcpy3D_v2(const CUDA_MEMCPY3D* box) {
  return driver_call(__func__,
                     [&](Driver& state) { copy_sync(state, within_pitch_limit(copy_from(pointee(box)))); });
}

CUresult cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D* box, CUstream stream) {
  return box_async(__func__, box, stream);
}

CUresult cuMemcpy3DAsync_v2(const CUDA_MEMCPY3D* box, CUstream stream) {
  return box_async(__func__, box, stream);
}

CUresult cuMemsetD8_v2(CUdeviceptr start, unsigned char value, size_t count) {
  return fill(__func__, start, value, count, nullptr, Spelling::plain);
}

CUresult cuMemsetD16_v2(CUdeviceptr start, unsigned short value, size_t count) {
  return fill(__func__, start, value, count, nullptr, Spelling::plain);
}

CUresult cuMemsetD32_v2(CUdeviceptr start, unsigned value, size_t count) {
  return fill(__func__, start, value, count, nullptr, Spelling::plain);
}

CUresult cuMemsetD8Async(CUdeviceptr start, unsigned char value, size_t count, CUstream stream) {
  return fill(__func__, start, value, count, stream, Spelling::async);
}

CUresult cuMemsetD16Async(CUdeviceptr start, unsigned short value, size_t count, CUstream stream) {
  return fill(__func__, start, value, count, stream, Spelling::async);
}

CUresult cuMemsetD32Async(CUdeviceptr start, unsigned value, size_t count, CUstream stream) {
  return fill(__func__, start, value, count, stream, Spelling::async);
}

}  // extern "C"
}  // namespace sim
