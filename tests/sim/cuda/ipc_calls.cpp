// Sharing device memory between processes.
#include <unistd.h>

#include <cstring>

#include "driver.hpp"

namespace sim {
namespace {

static_assert(sizeof(IpcName) <= sizeof(CUipcMemHandle));

// Maps the memory, or counts one more reference to the context's mapping of it.
CUdeviceptr import(Memory& memory, const IpcName& name, const Context& context) {
  auto shared = std::make_unique<SharedContents>(name);
  for (Allocation& other : memory.all()) {
    if (other.kind != Kind::imported || other.device != context.device) continue;
    const IpcName& known = other.shared->name();
    if (known.process != name.process || known.device != name.device) continue;
    require(other.context == context.handle, CUDA_ERROR_INVALID_CONTEXT,
            "only one context of a device may open the handles of one process's device");
    if (known.token != name.token) continue;
    ++other.references;
    return other.base;
  }
  return memory.import(std::move(shared), context.device, context.handle);
}

CUresult open_handle(const char* call, CUdeviceptr* address, const CUipcMemHandle& handle, unsigned flags) {
  return driver_call(call, [&](Driver& state) {
    const auto context = state.context_for_unsafe_call();
    CUdeviceptr& result = pointee(address);
    require_argument(flags == CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS, "the flags must ask for lazy peer access");
    IpcName name{};
    std::memcpy(static_cast<void*>(&name), handle.reserved, sizeof name);
    require_argument(name.bytes > 0, "this is not from cuIpcGetMemHandle");
    require(name.process != getpid(), CUDA_ERROR_INVALID_CONTEXT, "a process cannot open its own handle");
    result = import(state.memory, name, *context);
    ++state.counters.ipc_opens;
    state.spend(kIpcOpen);
  });
}

}  // namespace

extern "C" {

CUresult cuIpcGetMemHandle(CUipcMemHandle* handle, CUdeviceptr address) {
  return driver_call(__func__, [&](Driver& state) {
    state.context_for_unsafe_call();
    CUipcMemHandle& result = pointee(handle);
    Allocation* found = state.memory.find(address);
    require_argument(found != nullptr && found->kind == Kind::device,
                     "only memory from cuMemAlloc can be shared");
    const IpcName& name = state.memory.share(*found);
    result = {};
    std::memcpy(result.reserved, &name, sizeof name);
    ++state.counters.ipc_exports;
  });
}

CUresult cuIpcOpenMemHandle(CUdeviceptr* address, CUipcMemHandle handle, unsigned flags) {
  return open_handle(__func__, address, handle, flags);
}

CUresult cuIpcOpenMemHandle_v2(CUdeviceptr* address, CUipcMemHandle handle, unsigned flags) {
  return open_handle(__func__, address, handle, flags);
}

CUresult cuIpcCloseMemHandle(CUdeviceptr address) {
  return driver_call(__func__, [&](Driver& state) {
    state.wait_for_device();
    CUcontext context = state.current_context()->handle;
    Allocation* found = state.memory.find(address);
    require_argument(found != nullptr && found->kind == Kind::imported && found->base == address,
                     "this is not from cuIpcOpenMemHandle");
    require(found->context == context, CUDA_ERROR_INVALID_CONTEXT, "another context opened the handle");
    if (--found->references == 0) state.memory.release(address);
    ++state.counters.ipc_closes;
  });
}

}  // extern "C"
}  // namespace sim
