// Creating, ending and selecting contexts.
#include "driver.hpp"

namespace sim {
namespace {

PrimaryContext& primary_of(Driver& state, CUdevice device) {
  state.require_device(device);
  return state.primaries[device];
}

// No capture mode permits this.
void wait_for_context(Driver& state) {
  state.captures.admit_wait_for(*state.current_context());
  state.wait_for_device();
}

}  // namespace

extern "C" {

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return driver_call(__func__, [&](Driver& state) {
    PrimaryContext& primary = primary_of(state, device);
    pointee(context) = primary.handle;
    if (!state.contexts.at(primary.handle)) state.start_context(primary.handle, device);
    ++primary.retained;
  });
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
  return driver_call(__func__, [&](Driver& state) {
    PrimaryContext& primary = primary_of(state, device);
    require(primary.retained > 0, CUDA_ERROR_INVALID_CONTEXT, "the primary context is not retained");
    if (--primary.retained == 0) state.end_context(primary.handle);
  });
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice device) {
  return driver_call(__func__, [&](Driver& state) { state.end_context(primary_of(state, device).handle); });
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* active) {
  return driver_call(__func__, [&](Driver& state) {
    const std::shared_ptr<Context>& context = state.contexts.at(primary_of(state, device).handle);
    pointee(active) = context ? 1 : 0;
    pointee(flags) = context ? context->flags : 0;
  });
}

CUresult cuCtxCreate_v2(CUcontext* context, unsigned flags, CUdevice device) {
  return driver_call(__func__, [&](Driver& state) {
    state.require_device(device);
    CUcontext& created = pointee(context);
    created = state.contexts.add(nullptr);
    context_stack().push(created);
    state.start_context(created, device);
    state.current_context()->flags = flags;
  });
}

CUresult cuCtxDestroy_v2(CUcontext context) {
  return driver_call(__func__, [&](Driver& state) {
    require(state.primaries[state.live_context(context)->device].handle != context,
            CUDA_ERROR_INVALID_CONTEXT, "a primary context is released, not destroyed");
    state.end_context(context);
    if (context_stack().top() == context) context_stack().pop();
  });
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  return driver_call(__func__, [&](Driver&) { pointee(context) = context_stack().top(); });
}

CUresult cuCtxSetCurrent(CUcontext context) {
  return driver_call(__func__, [&](Driver& state) {
    if (context != nullptr) state.contexts.at(context);
    if (context_stack().top() != nullptr) context_stack().pop();
    if (context != nullptr) context_stack().push(context);
  });
}

CUresult cuCtxPushCurrent_v2(CUcontext context) {
  return driver_call(__func__, [&](Driver& state) {
    state.contexts.at(context);
    context_stack().push(context);
  });
}

CUresult cuCtxPopCurrent_v2(CUcontext* context) {
  return driver_call(__func__, [&](Driver&) {
    CUcontext popped = context_stack().pop();
    if (context != nullptr) *context = popped;
  });
}

CUresult cuCtxGetDevice(CUdevice* device) {
  return driver_call(__func__, [&](Driver& state) { pointee(device) = state.current_context()->device; });
}

CUresult cuCtxGetId(CUcontext context, unsigned long long* id) {
  return driver_call(__func__, [&](Driver& state) {
    pointee(id) = (context != nullptr ? state.live_context(context) : state.current_context())->id;
  });
}

CUresult cuCtxGetFlags(unsigned* flags) {
  return driver_call(__func__, [&](Driver& state) { pointee(flags) = state.current_context()->flags; });
}

CUresult cuCtxSetFlags(unsigned flags) {
  return driver_call(__func__, [&](Driver& state) {
    wait_for_context(state);
    state.current_context()->flags = flags;
  });
}

CUresult cuCtxSynchronize() {
  const auto wait = [](Driver& state) {
    ++state.counters.waits;
    wait_for_context(state);
  };
  return driver_call(__func__, wait, [](Driver& state) { state.current_context()->drop_all(); });
}

}  // extern "C"
}  // namespace sim
