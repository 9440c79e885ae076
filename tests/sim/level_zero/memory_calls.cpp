// Allocations, pointer queries and IPC.
#include <unistd.h>

#include <bit>

#include "level_zero.hpp"

namespace sim {
namespace {

struct IpcHandle {
  int descriptor;
  char unused[12];
  pid_t process;  // 0 unless the handles are opaque
  char rest[44];
};

void allocate(LevelZero& state, ze_context_handle_t context, Kind kind, size_t bytes, size_t alignment,
              ze_device_handle_t device, void** pointer) {
  void*& result = given(pointer);
  state.contexts.at(context);
  require(bytes > 0 && (kind == Kind::pinned || bytes <= state.settings.bytes_per_device),
          ZE_RESULT_ERROR_UNSUPPORTED_SIZE, "no bytes, or more than a device has");
  require(alignment == 0 || std::has_single_bit(alignment), ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT,
          "the alignment is no power of two");
  const bool has_device = device != nullptr || kind == Kind::device;
  const int owner = has_device ? state.device_in(context, device) : state.devices.front();
  const Address base = state.memory.allocate(kind, bytes, owner, owner_for(context), alignment);
  // Shared memory may belong to no device.
  if (has_device) state.memory.find(base)->peers = uint64_t{1} << owner;
  result = pointer_to(base);
}

Allocation& known(LevelZero& state, ze_context_handle_t context, const void* pointer,
                  int otherwise = kInvalidValue) {
  Allocation* found = state.find(context, address_of(pointer));
  if (found == nullptr || found->kind == Kind::registered)
    throw Error{otherwise, "the driver did not allocate this address"};
  return *found;
}

uint32_t type_of(const Allocation* found) {
  if (found == nullptr || found->kind == Kind::registered) return ZE_MEMORY_TYPE_UNKNOWN;
  return found->hidden()   ? ZE_MEMORY_TYPE_DEVICE
         : found->on_gpu() ? ZE_MEMORY_TYPE_SHARED
                           : ZE_MEMORY_TYPE_HOST;
}

// Everything is resident all the time, so this only checks.
ze_result_t change_residency(const char* call, ze_context_handle_t context, ze_device_handle_t device,
                             void* pointer, size_t bytes) {
  return ze_call(call, [&](LevelZero& state) {
    state.device_in(context, device);
    require_argument(known(state, context, pointer).holds(address_of(pointer), bytes),
                     "the range leaves its allocation");
  });
}

}  // namespace

extern "C" {

ze_result_t zeMemAllocShared(ze_context_handle_t context, const ze_device_mem_alloc_desc_t* on_device,
                             const ze_host_mem_alloc_desc_t* on_host, size_t bytes, size_t alignment,
                             ze_device_handle_t device, void** pointer) {
  return ze_call(__func__, [&](LevelZero& state) {
    given(on_device);
    given(on_host);
    allocate(state, context, Kind::managed, bytes, alignment, device, pointer);
  });
}

ze_result_t zeMemAllocDevice(ze_context_handle_t context, const ze_device_mem_alloc_desc_t* description,
                             size_t bytes, size_t alignment, ze_device_handle_t device, void** pointer) {
  return ze_call(__func__, [&](LevelZero& state) {
    given(description);
    allocate(state, context, Kind::device, bytes, alignment, device, pointer);
  });
}

ze_result_t zeMemAllocHost(ze_context_handle_t context, const ze_host_mem_alloc_desc_t* description,
                           size_t bytes, size_t alignment, void** pointer) {
  return ze_call(__func__, [&](LevelZero& state) {
    given(description);
    allocate(state, context, Kind::pinned, bytes, alignment, nullptr, pointer);
  });
}

ze_result_t zeMemFree(ze_context_handle_t context, void* pointer) {
  return ze_call(__func__, [&](LevelZero& state) {
    const Allocation& found = known(state, context, pointer);
    require_argument(found.base == address_of(pointer) && found.kind != Kind::imported,
                     "no allocation starts at this address");
    state.memory.release(found.base);
  });
}

ze_result_t zeMemGetAllocProperties(ze_context_handle_t context, const void* pointer,
                                    ze_memory_allocation_properties_t* properties,
                                    ze_device_handle_t* device) {
  return ze_call(__func__, [&](LevelZero& state) {
    ++state.counters.pointer_queries;
    given(static_cast<const char*>(pointer));
    const Allocation* found = state.find(context, address_of(pointer));
    given(properties).type = type_of(found);
    // Intel's driver then leaves the other answers as they were.
    if (properties->type == ZE_MEMORY_TYPE_UNKNOWN) return;
    properties->id = state.settings.quirk == Quirk::repeats_ids ? found->base : found->buffer_id;
    properties->pageSize = kHostPageBytes;
    if (device != nullptr)
      *device = found->hidden() || found->peers != 0 ? handle_of(found->device) : nullptr;
  });
}

ze_result_t zeMemGetAddressRange(ze_context_handle_t context, const void* pointer, void** base,
                                 size_t* bytes) {
  return ze_call(__func__, [&](LevelZero& state) {
    const Range range = state.reported_range(known(state, context, pointer, ZE_RESULT_ERROR_UNKNOWN));
    if (base != nullptr) *base = pointer_to(range.start);
    if (bytes != nullptr) *bytes = range.bytes;
  });
}

ze_result_t zeMemGetIpcHandle(ze_context_handle_t context, const void* pointer, ze_ipc_mem_handle_t* handle) {
  return ze_call(__func__, [&](LevelZero& state) {
    ze_ipc_mem_handle_t& result = given(handle);
    Allocation& found = known(state, context, pointer);
    require_argument(found.kind == Kind::device && found.base == address_of(pointer),
                     "only the start of a device allocation can be shared");
    const IpcName& name = state.memory.share(found);
    result = std::bit_cast<ze_ipc_mem_handle_t>(
        IpcHandle{name.descriptor, {}, state.has_opaque_handles ? name.process : 0, {}});
    ++state.counters.ipc_exports;
  });
}

// The descriptor belongs to the allocation, and is closed when that is freed.
ze_result_t zeMemPutIpcHandle(ze_context_handle_t context, ze_ipc_mem_handle_t /*handle*/) {
  return ze_call(__func__, [&](LevelZero& state) { state.contexts.at(context); });
}

ze_result_t zeMemOpenIpcHandle(ze_context_handle_t context, ze_device_handle_t device,
                               ze_ipc_mem_handle_t handle, uint32_t /*flags*/, void** pointer) {
  return ze_call(__func__, [&](LevelZero& state) {
    void*& result = given(pointer);
    const int opener = state.device_in(context, device);
    const auto fields = std::bit_cast<IpcHandle>(handle);
    const pid_t holder = state.has_opaque_handles ? fields.process : getpid();
    result = pointer_to(state.memory.import(
        std::make_unique<SharedContents>(OpenFile{holder, fields.descriptor}), opener, owner_for(context)));
    ++state.counters.ipc_opens;
  });
}

ze_result_t zeMemCloseIpcHandle(ze_context_handle_t context, const void* pointer) {
  return ze_call(__func__, [&](LevelZero& state) {
    const Allocation& found = known(state, context, pointer);
    require_argument(found.kind == Kind::imported && found.base == address_of(pointer),
                     "this is not from zeMemOpenIpcHandle");
    state.memory.release(found.base);
    ++state.counters.ipc_closes;
  });
}

ze_result_t zeContextMakeMemoryResident(ze_context_handle_t context, ze_device_handle_t device, void* pointer,
                                        size_t bytes) {
  return change_residency(__func__, context, device, pointer, bytes);
}

ze_result_t zeContextEvictMemory(ze_context_handle_t context, ze_device_handle_t device, void* pointer,
                                 size_t bytes) {
  return change_residency(__func__, context, device, pointer, bytes);
}

ze_result_t zexDriverImportExternalPointer(ze_driver_handle_t driver, void* pointer, size_t bytes) {
  return ze_call(__func__, [&](LevelZero& state) {
    require_driver(driver);
    state.memory.register_host(address_of(pointer), bytes, state.devices.front(), nullptr);
  });
}

ze_result_t zexDriverReleaseImportedPointer(ze_driver_handle_t driver, void* pointer) {
  return ze_call(__func__, [&](LevelZero& state) {
    require_driver(driver);
    require_argument(state.memory.starting_at(address_of(pointer)).kind == Kind::registered,
                     "this was not imported");
    state.memory.release(address_of(pointer));
  });
}

}  // extern "C"
}  // namespace sim
