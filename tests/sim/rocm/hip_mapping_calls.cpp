// HIP's virtual memory management: addresses and physical memory, made apart and then mapped.
#include <bit>

#include "runtime.hpp"

namespace sim {
namespace {

int device_in(const Runtime& state, const hipMemLocation& location) {
  require(location.type == hipMemLocationTypeDevice, kNotSupported,
          "only a device is simulated as a location");
  return state.device_at(location.id);
}

int device_for(const Runtime& state, const hipMemAllocationProp* properties) {
  require(state.version > 5, kNotSupported, "ROCm 5 has no virtual memory management on Linux");
  require_argument(pointee(properties).type == hipMemAllocationTypePinned, "the type must be pinned");
  return device_in(state, properties->location);
}

}  // namespace

extern "C" {

hipError_t hipMemGetAllocationGranularity(size_t* bytes, const hipMemAllocationProp* properties,
                                          unsigned /*option*/) {
  return hip_call(__func__, [&](Runtime& state) {
    device_for(state, properties);
    pointee(bytes) = state.settings.layout.page_bytes;
  });
}

hipError_t hipMemAddressReserve(void** pointer, size_t bytes, size_t alignment, void* hint,
                                unsigned long long flags) {
  return hip_call(__func__, [&](Runtime& state) {
    require_argument(flags == 0 && std::popcount(alignment) <= 1,
                     "the flags must be 0, and the alignment a power of two");
    void*& result = pointee(pointer);
    result =
        pointer_to(state.memory.reserve(state.memory.whole_pages(address_of(hint), bytes).bytes, alignment));
  });
}

hipError_t hipMemAddressFree(void* pointer, size_t bytes) {
  return hip_call(__func__, [&](Runtime& state) {
    state.memory.free_reservation({address_of(pointer), bytes});
  });
}

hipError_t hipMemCreate(hipMemGenericAllocationHandle_t* handle, size_t bytes,
                        const hipMemAllocationProp* properties, unsigned long long flags) {
  return hip_call(__func__, [&](Runtime& state) {
    require_argument(flags == 0, "the flags must be 0");
    hipMemGenericAllocationHandle_t& result = pointee(handle);
    const int device = device_for(state, properties);
    result = state.physical_memory.add(
        state.memory.create_physical(bytes, device, properties->requestedHandleType));
  });
}

hipError_t hipMemRelease(hipMemGenericAllocationHandle_t handle) {
  return hip_call(__func__, [&](Runtime& state) { state.physical_memory.remove(handle); });
}

hipError_t hipMemMap(void* pointer, size_t bytes, size_t offset, hipMemGenericAllocationHandle_t handle,
                     unsigned long long flags) {
  return hip_call(__func__, [&](Runtime& state) {
    require_argument(flags == 0 && offset == 0, "the flags and the offset must be 0");
    state.memory.map(state.memory.whole_pages(address_of(pointer), bytes), state.physical_memory.at(handle));
  });
}

hipError_t hipMemUnmap(void* pointer, size_t bytes) {
  return hip_call(__func__, [&](Runtime& state) {
    state.memory.unmap(state.memory.whole_pages(address_of(pointer), bytes));
  });
}

hipError_t hipMemSetAccess(void* pointer, size_t bytes, const hipMemAccessDesc* access, size_t count) {
  return hip_call(__func__, [&](Runtime& state) {
    require_argument(access != nullptr && count > 0, "no access is described");
    for (const hipMemAccessDesc& each : std::span(access, count)) {
      const bool allowed = each.flags == hipMemAccessFlagsProtReadWrite;
      require(allowed || each.flags == hipMemAccessFlagsProtNone, kNotSupported,
              "read-only access is not simulated");
      state.memory.set_access(state.memory.whole_pages(address_of(pointer), bytes),
                              device_in(state, each.location), allowed);
    }
  });
}

}  // extern "C"
}  // namespace sim
