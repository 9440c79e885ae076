// Virtual memory management: addresses and physical memory, made apart and then mapped.
#include "driver.hpp"

namespace sim {
namespace {

CUdevice device_at(const Driver& state, const CUmemLocation& location) {
  require(location.type == CU_MEM_LOCATION_TYPE_DEVICE, CUDA_ERROR_NOT_SUPPORTED,
          "only a device is simulated as a location");
  state.require_device(location.id);
  return location.id;
}

CUdevice device_for(const Driver& state, const CUmemAllocationProp* properties) {
  require_argument(pointee(properties).type == CU_MEM_ALLOCATION_TYPE_PINNED, "the type must be PINNED");
  return device_at(state, properties->location);
}

}  // namespace

extern "C" {

CUresult cuMemGetAllocationGranularity(size_t* bytes, const CUmemAllocationProp* properties,
                                       unsigned /*option*/) {
  return driver_call(__func__, [&](Driver& state) {
    device_for(state, properties);
    pointee(bytes) = kGpuPageBytes;
  });
}

CUresult cuMemAddressReserve(CUdeviceptr* address, size_t bytes, size_t alignment, CUdeviceptr hint,
                             unsigned long long flags) {
  return driver_call(__func__, [&](Driver& state) {
    require_argument(flags == 0, "the flags must be 0");
    require(alignment <= kGpuPageBytes, CUDA_ERROR_NOT_SUPPORTED,
            "an alignment above a page is not simulated");
    CUdeviceptr& result = pointee(address);
    result = state.memory.reserve(state.memory.whole_pages(hint, bytes).bytes);
  });
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t bytes) {
  return driver_call(__func__, [&](Driver& state) { state.memory.free_reservation({address, bytes}); });
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t bytes,
                     const CUmemAllocationProp* properties, unsigned long long flags) {
  return driver_call(__func__, [&](Driver& state) {
    require_argument(flags == 0, "the flags must be 0");
    const CUdevice device = device_for(state, properties);
    CUmemGenericAllocationHandle& result = pointee(handle);
    result = address_of(state.physical_memory.add(
        state.memory.create_physical(bytes, device, properties->requestedHandleTypes)));
  });
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  return driver_call(__func__, [&](Driver& state) { state.physical_memory.remove(pointer_to(handle)); });
}

CUresult cuMemMap(CUdeviceptr address, size_t bytes, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags) {
  return driver_call(__func__, [&](Driver& state) {
    const PhysicalMemory& physical = state.physical_memory.at(pointer_to(handle));
    require_argument(flags == 0 && offset == 0, "the flags and the offset must be 0");
    state.memory.map(state.memory.whole_pages(address, bytes), physical);
  });
}

CUresult cuMemUnmap(CUdeviceptr address, size_t bytes) {
  return driver_call(__func__,
                     [&](Driver& state) { state.memory.unmap(state.memory.whole_pages(address, bytes)); });
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t bytes, const CUmemAccessDesc* access, size_t count) {
  return driver_call(__func__, [&](Driver& state) {
    require_argument(access != nullptr && count > 0, "no access is described");
    for (size_t i = 0; i < count; ++i) {
      const bool allowed = access[i].flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
      require(allowed || access[i].flags == CU_MEM_ACCESS_FLAGS_PROT_NONE, CUDA_ERROR_NOT_SUPPORTED,
              "read-only access is not simulated");
      state.memory.set_access(state.memory.whole_pages(address, bytes), device_at(state, access[i].location),
                              allowed);
    }
  });
}

}  // extern "C"
}  // namespace sim
