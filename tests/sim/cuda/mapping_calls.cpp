// Virtual memory management: addresses and physical memory, made apart and then mapped.
#include <sys/mman.h>

#include "driver.hpp"

namespace sim {
namespace {

Range whole_pages(CUdeviceptr start, size_t bytes) {
  require_argument(bytes > 0 && start % kGpuPageBytes == 0 && bytes % kGpuPageBytes == 0,
                   "an address or a size is not a multiple of the granularity");
  return {start, bytes};
}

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

std::shared_ptr<Descriptor> poisoned_file(size_t bytes) {
  auto file = std::make_shared<Descriptor>(memfd_create("cuda-sim", MFD_CLOEXEC));
  const std::vector<unsigned char> page(kGpuPageBytes, kCudaSimPoison);
  for (size_t done = 0; done < bytes; done += page.size()) {
    require(std::cmp_equal(write(file->number, page.data(), page.size()), page.size()),
            CUDA_ERROR_OUT_OF_MEMORY, "the host has no memory or no descriptor left");
  }
  return file;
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
    result = state.memory.reserve(whole_pages(hint, bytes).bytes);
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
    require(whole_pages(0, bytes).bytes <= state.memory.free_bytes(device), CUDA_ERROR_OUT_OF_MEMORY,
            "the device is full");
    CUmemGenericAllocationHandle& result = pointee(handle);
    result = address_of(
        state.physical_memory.add({poisoned_file(bytes), bytes, device, properties->requestedHandleTypes}));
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
    require_argument(bytes <= physical.bytes, "the range is larger than the memory");
    state.memory.map(whole_pages(address, bytes), physical);
  });
}

CUresult cuMemUnmap(CUdeviceptr address, size_t bytes) {
  return driver_call(__func__, [&](Driver& state) { state.memory.unmap(whole_pages(address, bytes)); });
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t bytes, const CUmemAccessDesc* access, size_t count) {
  return driver_call(__func__, [&](Driver& state) {
    require_argument(access != nullptr && count > 0, "no access is described");
    for (size_t i = 0; i < count; ++i) {
      const bool allowed = access[i].flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
      require(allowed || access[i].flags == CU_MEM_ACCESS_FLAGS_PROT_NONE, CUDA_ERROR_NOT_SUPPORTED,
              "read-only access is not simulated");
      state.memory.set_access(whole_pages(address, bytes), device_at(state, access[i].location), allowed);
    }
  });
}

}  // extern "C"
}  // namespace sim
