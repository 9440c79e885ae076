// HIP's allocations, registrations, pointer queries and IPC.
#include <algorithm>
#include <bit>

#include "runtime.hpp"

namespace sim {
namespace {

// It opens at the address that it was made for.
struct HipIpcHandle {
  IpcName name;
  size_t offset;
  char unused[24];
};

void* allocate(Runtime& state, Kind kind, size_t bytes, const Context& context) {
  if (kind != Kind::pool) state.captures.admit_unsafe_call();
  if (bytes == 0) return nullptr;
  Allocation& added = *state.memory.find(state.memory.allocate(kind, bytes, context.device, context.handle));
  if (kind == Kind::pinned) added.peers = kAllDevices;
  return pointer_to(added.base);
}

hipError_t allocation_call(const char* call, Kind kind, void** pointer, size_t bytes) {
  return hip_call(call, [&](Runtime& state) {
    pointee(pointer) = nullptr;
    *pointer = allocate(state, kind, bytes, *state.current_context());
  });
}

hipPitchedPtr allocate_rows(Runtime& state, const hipExtent& extent) {
  const size_t pitch =
      checked_multiply_add(1, extent.width, kHipAlignment - 1) / kHipAlignment * kHipAlignment;
  const size_t bytes = checked_multiply_add(checked_multiply_add(pitch, extent.height, 0), extent.depth, 0);
  return {allocate(state, Kind::device, bytes, *state.current_context()), pitch, extent.width, extent.height};
}

// HIP does not know what was allocated or locked through HSA.
Allocation* known_to_hip(Runtime& state, const void* pointer) {
  Allocation* found = state.find_or_lock(address_of(pointer));
  return found != nullptr && (found->context != nullptr || found->kind == Kind::mapped) ? found : nullptr;
}

Allocation& known(Runtime& state, const void* pointer, int otherwise = kInvalidValue) {
  Allocation* found = known_to_hip(state, pointer);
  if (found == nullptr) throw Error{otherwise, "HIP does not know this address"};
  return *found;
}

void free_when_idle(Runtime& state, const Allocation& allocation) {
  const Address base = allocation.base;
  state.wait_for_device(allocation.device);
  // Another thread may have freed it meanwhile.
  state.free_soon(state.memory.starting_at(base));
}

// hipFree and hipHostFree take each other's memory.
const Allocation& freeable(Runtime& state, const void* pointer) {
  const Allocation& found = known(state, pointer);
  require_argument(found.base == address_of(pointer) && (is_from_pool(&found) || found.kind == Kind::managed),
                   "no allocation starts at this address");
  return found;
}

hipError_t free_call(const char* call, void* pointer) {
  return hip_call(call, [&](Runtime& state) {
    if (pointer != nullptr) free_when_idle(state, freeable(state, pointer));
  });
}

unsigned memory_type_of(const Runtime& state, const Allocation& found) {
  if (state.version == 5) return found.hidden() ? 1 : 0;
  return found.hidden()                ? kHipMemoryTypeDevice
         : found.kind == Kind::managed ? kHipMemoryTypeManaged
                                       : kHipMemoryTypeHost;
}

hipPointerAttribute_t attributes_of(const Runtime& state, const Allocation& found, const void* pointer) {
  const Address address = address_of(pointer);
  const size_t offset =
      address - (address - found.base < found.bytes ? found.base : address_of(found.contents));
  const auto ordinal = std::ranges::find(state.hip_devices, found.device) - state.hip_devices.begin();
  return {memory_type_of(state, found),        static_cast<int>(ordinal),
          pointer_to(found.base + offset),     found.hidden() ? nullptr : found.contents + offset,
          found.kind == Kind::managed ? 1 : 0, 0};
}

void require_sync_memops(const Runtime& state) {
  require(state.version > 5, kNotSupported, "ROCm 5 has no SYNC_MEMOPS");
}

void answer(Runtime& state, void* data, unsigned attribute, const void* pointer) {
  const Allocation& found = known(state, pointer);
  const hipPointerAttribute_t all = attributes_of(state, found, pointer);
  switch (attribute) {
    case HIP_POINTER_ATTRIBUTE_MEMORY_TYPE: return store(data, all.type);
    case HIP_POINTER_ATTRIBUTE_DEVICE_POINTER: return store(data, all.devicePointer);
    case HIP_POINTER_ATTRIBUTE_HOST_POINTER:
      require_argument(!found.hidden(), "the host cannot reach this memory");
      return store(data, all.hostPointer);
    case HIP_POINTER_ATTRIBUTE_SYNC_MEMOPS: require_sync_memops(state); return store(data, found.sync_memops);
    case HIP_POINTER_ATTRIBUTE_BUFFER_ID: return store<std::uint32_t>(data, found.buffer_id);
    case HIP_POINTER_ATTRIBUTE_IS_MANAGED: return store(data, all.isManaged != 0);
    case HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL: return store(data, all.device);
    case HIP_POINTER_ATTRIBUTE_RANGE_START_ADDR: return store(data, found.base);
    case HIP_POINTER_ATTRIBUTE_RANGE_SIZE: return store<std::uint32_t>(data, found.bytes);
    case HIP_POINTER_ATTRIBUTE_MAPPED: return store(data, true);
    default: throw Error{kNotSupported, "this pointer attribute is not simulated"};
  }
}

}  // namespace

extern "C" {

hipError_t hipMalloc(void** pointer, size_t bytes) {
  return allocation_call(__func__, Kind::device, pointer, bytes);
}

hipError_t hipExtMallocWithFlags(void** pointer, size_t bytes, unsigned /*flags*/) {
  return allocation_call(__func__, Kind::device, pointer, bytes);
}

hipError_t hipMallocPitch(void** pointer, size_t* pitch, size_t width, size_t height) {
  return hip_call(__func__, [&](Runtime& state) {
    require_argument(pointer != nullptr && pitch != nullptr, "a pointer argument is null");
    const hipPitchedPtr rows = allocate_rows(state, {width, height, 1});
    *pointer = rows.ptr;
    *pitch = rows.pitch;
  });
}

hipError_t hipMalloc3D(hipPitchedPtr* array, hipExtent extent) {
  return hip_call(__func__, [&](Runtime& state) {
    hipPitchedPtr& result = pointee(array);
    result = allocate_rows(state, extent);
  });
}

hipError_t hipMallocManaged(void** pointer, size_t bytes, unsigned flags) {
  return hip_call(__func__, [&](Runtime& state) {
    require_argument(bytes > 0 && (flags == kHipMemAttachGlobal || flags == kHipMemAttachHost),
                     "no bytes, or unknown attach flags");
    void*& result = pointee(pointer);
    result = allocate(state, Kind::managed, bytes, *state.current_context());
  });
}

hipError_t hipMallocAsync(void** pointer, size_t bytes, hipStream_t stream) {
  return hip_call(__func__, [&](Runtime& state) {
    void*& result = pointee(pointer);
    result = allocate(state, Kind::pool, bytes, *state.stream(stream).context);
  });
}

hipError_t hipFree(void* pointer) { return free_call(__func__, pointer); }

hipError_t hipFreeAsync(void* pointer, hipStream_t stream) {
  return hip_call(__func__, [&](Runtime& state) {
    const StreamRef queue = state.stream(stream);
    const Address base = freeable(state, pointer).base;
    queue.enqueue([&state, base] { state.free_soon(state.memory.starting_at(base)); });
  });
}

hipError_t hipHostMalloc(void** pointer, size_t bytes, unsigned /*flags*/) {
  return allocation_call(__func__, Kind::pinned, pointer, bytes);
}
hipError_t hipHostAlloc(void** pointer, size_t bytes, unsigned /*flags*/) {
  return allocation_call(__func__, Kind::pinned, pointer, bytes);
}
hipError_t hipMallocHost(void** pointer, size_t bytes) {
  return allocation_call(__func__, Kind::pinned, pointer, bytes);
}
hipError_t hipHostFree(void* pointer) { return free_call(__func__, pointer); }
hipError_t hipFreeHost(void* pointer) { return free_call(__func__, pointer); }

hipError_t hipHostRegister(void* pointer, size_t bytes, unsigned /*flags*/) {
  return hip_call(__func__, [&](Runtime& state) {
    state.captures.admit_unsafe_call();
    const Context& context = *state.current_context();
    const Allocation* found = known_to_hip(state, pointer);
    require(found == nullptr || found->on_gpu(), kAlreadyRegistered, "the range is pinned already");
    state.memory.find(state.lock(address_of(pointer), bytes, kAllDevices, context.handle))->device =
        context.device;
  });
}

hipError_t hipHostUnregister(void* pointer) {
  return hip_call(__func__, [&](Runtime& state) {
    const Allocation& found = known(state, pointer, hipErrorHostMemoryNotRegistered);
    require(found.kind == Kind::registered && found.contents == pointer, hipErrorHostMemoryNotRegistered,
            "this is not from hipHostRegister");
    free_when_idle(state, found);
  });
}

hipError_t hipHostGetDevicePointer(void** device_pointer, void* pointer, unsigned flags) {
  return hip_call(__func__, [&](Runtime& state) {
    require_argument(flags == 0, "the flags must be 0");
    pointee(device_pointer) = attributes_of(state, known(state, pointer), pointer).devicePointer;
  });
}

// Managed memory never moves here, so these two only check their range.
hipError_t hipMemPrefetchAsync(const void* pointer, size_t bytes, int /*ordinal*/, hipStream_t stream) {
  return hip_call(__func__, [&](Runtime& state) {
    state.stream(stream);
    require_argument(known(state, pointer).holds(address_of(pointer), bytes),
                     "the range leaves its allocation");
  });
}

hipError_t hipMemAdvise(const void* pointer, size_t bytes, unsigned /*advice*/, int /*ordinal*/) {
  return hip_call(__func__, [&](Runtime& state) {
    require_argument(known(state, pointer).holds(address_of(pointer), bytes),
                     "the range leaves its allocation");
  });
}

hipError_t hipMemGetInfo(size_t* free_bytes, size_t* total_bytes) {
  return hip_call(__func__, [&](Runtime& state) {
    if (free_bytes != nullptr) *free_bytes = state.memory.free_bytes(state.current_context()->device);
    if (total_bytes != nullptr) *total_bytes = state.settings.bytes_per_device;
  });
}

hipError_t hipMemGetAddressRange(void** base, size_t* bytes, void* pointer) {
  return hip_call(__func__, [&](Runtime& state) {
    const Range range = state.reported_range(known(state, pointer, hipErrorNotFound));
    if (base != nullptr) *base = pointer_to(range.start);
    if (bytes != nullptr) *bytes = range.bytes;
  });
}

hipError_t hipPointerGetAttributes(hipPointerAttribute_t* attributes, const void* pointer) {
  return hip_call(__func__, [&](Runtime& state) {
    ++state.counters.pointer_queries;
    pointee(attributes) = {kHipMemoryTypeUnregistered, kHipInvalidDeviceId, nullptr, nullptr, 0, 0};
    const Allocation* found = known_to_hip(state, pointer);
    require_argument(pointer != nullptr && (found != nullptr || state.version > 5),
                     "HIP does not know this address");
    if (found != nullptr) *attributes = attributes_of(state, *found, pointer);
  });
}

hipError_t hipPointerGetAttribute(void* data, unsigned attribute, void* pointer) {
  return hip_call(__func__, [&](Runtime& state) {
    ++state.counters.pointer_queries;
    answer(state, data, attribute, pointer);
  });
}

hipError_t hipDrvPointerGetAttributes(unsigned count, unsigned* attributes, void** data, void* pointer) {
  return hip_call(__func__, [&](Runtime& state) {
    ++state.counters.pointer_queries;
    require_argument(count > 0 && attributes != nullptr && data != nullptr, "no attributes were asked for");
    for (unsigned i = 0; i < count; ++i) answer(state, data[i], attributes[i], pointer);
  });
}

hipError_t hipPointerSetAttribute(const void* value, unsigned attribute, void* pointer) {
  return hip_call(__func__, [&](Runtime& state) {
    require_sync_memops(state);
    require_argument(attribute == HIP_POINTER_ATTRIBUTE_SYNC_MEMOPS, "only SYNC_MEMOPS can be set");
    known(state, pointer, hipErrorInvalidDevicePointer).sync_memops =
        pointee(static_cast<const unsigned*>(value)) != 0;
  });
}

hipError_t hipIpcGetMemHandle(hipIpcMemHandle_t* handle, void* pointer) {
  return hip_call(__func__, [&](Runtime& state) {
    pointee(handle) = {};
    Allocation& found = known(state, pointer);
    require_argument(found.kind == Kind::device, "only memory from hipMalloc can be shared");
    store(handle, HipIpcHandle{state.memory.share(found), address_of(pointer) - found.base, {}});
    ++state.counters.ipc_exports;
  });
}

hipError_t hipIpcOpenMemHandle(void** pointer, hipIpcMemHandle_t handle, unsigned flags) {
  return hip_call(__func__, [&](Runtime& state) {
    void*& result = pointee(pointer);
    require_argument(flags <= kHipIpcMemLazyEnablePeerAccess, "unknown flags");
    const auto fields = std::bit_cast<HipIpcHandle>(handle);
    const Context& context = *state.current_context();
    const Address base = state.attach(fields.name, context.device, context.handle);
    state.memory.find(base)->peers = kAllDevices;
    result = pointer_to(base + fields.offset);
  });
}

hipError_t hipIpcCloseMemHandle(void* pointer) {
  return hip_call(__func__, [&](Runtime& state) {
    state.wait_for_device(state.current_context()->device);
    state.detach(known(state, pointer).base);
  });
}

}  // extern "C"
}  // namespace sim
