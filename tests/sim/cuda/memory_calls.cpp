// Allocating, pinning and freeing.
#include "driver.hpp"

namespace sim {
namespace {

CUdeviceptr allocate(Driver& state, Kind kind, size_t bytes) {
  if (kind == Kind::pool) return state.memory.allocate(kind, bytes, state.current_context()->device, nullptr);
  const auto context = state.context_for_unsafe_call();
  return state.memory.allocate(kind, bytes, context->device, context->handle);
}

CUresult allocate_pinned(const char* call, void** pointer, size_t bytes) {
  return driver_call(call, [&](Driver& state) {
    void*& result = pointee(pointer);
    state.current_context();
    result = bytes == 0 ? nullptr : pointer_to(allocate(state, Kind::pinned, bytes));
    state.spend(cost_of_pinning(bytes));
  });
}

void free_when_idle(Driver& state, const Allocation& allocation) {
  const CUdeviceptr base = allocation.base;
  state.wait_for_device(allocation.context);
  // Another thread may have freed it meanwhile.
  state.memory.release(state.memory.starting_at(base).base);
}

}  // namespace

extern "C" {

CUresult cuMemAlloc_v2(CUdeviceptr* address, size_t bytes) {
  return driver_call(__func__, [&](Driver& state) {
    CUdeviceptr& result = pointee(address);
    result = allocate(state, Kind::device, bytes);
  });
}

CUresult cuMemAllocPitch_v2(CUdeviceptr* address, size_t* pitch, size_t width, size_t height,
                            unsigned element_bytes) {
  return driver_call(__func__, [&](Driver& state) {
    require_argument(element_bytes == 4 || element_bytes == 8 || element_bytes == 16,
                     "an element has 4, 8 or 16 bytes");
    require_argument(width <= kMaxPitch, "the width is above the largest pitch");
    CUdeviceptr& result = pointee(address);
    pointee(pitch) = round_up(width, kAllocationAlignment);
    result = allocate(state, Kind::device, checked_multiply_add(*pitch, height, 0));
  });
}

CUresult cuMemAllocManaged(CUdeviceptr* address, size_t bytes, unsigned flags) {
  return driver_call(__func__, [&](Driver& state) {
    require_argument(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST, "unknown attach flags");
    CUdeviceptr& result = pointee(address);
    result = allocate(state, Kind::managed, bytes);
  });
}

CUresult cuMemAllocAsync(CUdeviceptr* address, size_t bytes, CUstream stream) {
  return driver_call(__func__, [&](Driver& state) {
    state.stream(stream);
    CUdeviceptr& result = pointee(address);
    result = bytes == 0 ? 0 : allocate(state, Kind::pool, bytes);
  });
}

CUresult cuMemFree_v2(CUdeviceptr address) {
  return driver_call(__func__, [&](Driver& state) {
    state.current_context();
    if (address == 0) return;
    const Allocation& allocation = state.memory.starting_at(address);
    require_argument(allocation.on_gpu(), "this is host memory");
    require_argument(allocation.kind != Kind::imported, "this is another process's memory");
    require_argument(allocation.kind != Kind::mapped && allocation.kind != Kind::variable,
                     "this memory was not allocated");
    free_when_idle(state, allocation);
  });
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
  return driver_call(__func__, [&](Driver& state) {
    const StreamRef queue = state.stream(stream);
    if (address == 0) return;
    require_argument(state.memory.starting_at(address).kind == Kind::pool, "this is not pool memory");
    queue.enqueue([&state, address] { state.memory.release(state.memory.starting_at(address).base); });
  });
}

CUresult cuMemGetInfo_v2(size_t* free_bytes, size_t* total_bytes) {
  return driver_call(__func__, [&](Driver& state) {
    pointee(free_bytes) = state.memory.free_bytes(state.current_context()->device);
    pointee(total_bytes) = state.settings.bytes_per_device;
  });
}

CUresult cuMemHostAlloc(void** pointer, size_t bytes, unsigned /*flags*/) {
  return allocate_pinned(__func__, pointer, bytes);
}

CUresult cuMemAllocHost_v2(void** pointer, size_t bytes) { return allocate_pinned(__func__, pointer, bytes); }

CUresult cuMemFreeHost(void* pointer) {
  return driver_call(__func__, [&](Driver& state) {
    state.current_context();
    if (pointer == nullptr) return;
    const Allocation& allocation = state.memory.starting_at(address_of(pointer));
    require_argument(allocation.kind == Kind::pinned, "this is not from cuMemHostAlloc");
    free_when_idle(state, allocation);
  });
}

CUresult cuMemHostRegister_v2(void* pointer, size_t bytes, unsigned /*flags*/) {
  return driver_call(__func__, [&](Driver& state) {
    const auto context = state.context_for_unsafe_call();
    state.memory.register_host(address_of(pointer), bytes, context->device, context->handle);
    state.spend(cost_of_pinning(bytes));
  });
}

CUresult cuMemHostUnregister(void* pointer) {
  return driver_call(__func__, [&](Driver& state) {
    state.current_context();
    const Allocation& allocation =
        state.memory.starting_at(address_of(pointer), CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
    require_argument(allocation.kind == Kind::registered, "this is not from cuMemHostRegister");
    free_when_idle(state, allocation);
  });
}

}  // extern "C"
}  // namespace sim
