// CUDA IPC.
#include "device/cuda_driver.hpp"
#include "device/sharing.hpp"

namespace mpimedic::device {
namespace {

// Gives an empty result if the context cannot be made current.
template <class Work>
auto in_context_of(const Allocation& allocation, const Work& work) -> decltype(work(nullptr)) try {
  const ContextScope scope(allocation);
  return work(scope.context());
} catch (const Error&) {
  return {};
}

}  // namespace

std::optional<SharedAllocation> share(const Allocation& allocation) {
  if (allocation.kind != MemoryKind::device || allocation.end == UINTPTR_MAX) return std::nullopt;
  return in_context_of(allocation, [&](void* /*context*/) -> std::optional<SharedAllocation> {
    cuda::IpcHandle handle{};
    if (cuda::ipc_export.try_call(&handle, allocation.begin) != cuda::success) return std::nullopt;
    return SharedAllocation{handle.words, allocation.end - allocation.begin, gpu_of(allocation)};
  });
}

std::uintptr_t open_shared(const SharedAllocation& shared, const Allocation& near) {
  return in_context_of(near, [&](void* /*context*/) -> std::uintptr_t {
    std::uintptr_t address = 0;
    const int result = cuda::ipc_open.try_call(&address, {shared.handle}, cuda::ipc_lazy_peer_access);
    return result == cuda::success ? address : 0;
  });
}

void close_shared(std::uintptr_t address, const Allocation& near) {
  in_context_of(near, [&](void* /*context*/) { return cuda::ipc_close.try_call(address); });
}

std::uint64_t context_of(const Allocation& allocation) {
  return in_context_of(allocation, [](void* context) -> std::uint64_t {
    std::uint64_t id = 0;
    return cuda::context_id.try_call(context, &id) == cuda::success ? id + 1 : 0;
  });
}

std::uint64_t gpu_of(const Allocation& allocation) {
  int device = 0;
  cuda::Uuid uuid{};
  const bool known = cuda::device_get.try_call(&device, allocation.ordinal) == cuda::success &&
                     cuda::device_uuid.try_call(&uuid, device) == cuda::success;
  return known ? uuid.words[0] * 0x9e3779b97f4a7c15 + uuid.words[1] : 0;
}

bool default_stream_is_idle(const Allocation& allocation) {
  return in_context_of(
      allocation, [](void* /*context*/) { return cuda::stream_query.try_call(nullptr) == cuda::success; });
}

}  // namespace mpimedic::device
