// Questions about an address.
#include "driver.hpp"

namespace sim {
namespace {

constexpr std::uint64_t kFirstPoolHandle = 0x100;

// Small allocations share the mapping of their page.
Range mapping_of(const Allocation& found) {
  if (!found.on_gpu()) return {found.base, found.bytes};
  return {found.base - found.base % kGpuPageBytes, round_up(found.bytes, kGpuPageBytes)};
}

void answer(void* data, CUpointer_attribute attribute, const Allocation& found, CUdeviceptr address) {
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT: return store(data, address_of(found.context));
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      return store(data, found.on_gpu() ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER: return store(data, address);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER: return store(data, found.hidden() ? 0 : address);
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS: return store<unsigned>(data, found.sync_memops);
    case CU_POINTER_ATTRIBUTE_BUFFER_ID: return store(data, found.buffer_id);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED: return store<unsigned>(data, found.kind == Kind::managed);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: return store(data, found.device);
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
      return store<unsigned>(data, found.kind == Kind::device);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: return store(data, found.reservation.start);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE: return store(data, found.reservation.bytes);
    case CU_POINTER_ATTRIBUTE_MAPPED: return store<unsigned>(data, 1);
    case CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES: return store<std::uint64_t>(data, found.handle_types);
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
      return store<std::uint64_t>(data, found.kind == Kind::pool ? kFirstPoolHandle + found.device : 0);
    case CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR: return store(data, mapping_of(found).start);
    case CU_POINTER_ATTRIBUTE_MAPPING_SIZE: return store(data, mapping_of(found).bytes);
  }
  throw Error{CUDA_ERROR_INVALID_VALUE, "this pointer attribute is not simulated"};
}

void answer_for_pageable(void* data, CUpointer_attribute attribute) {
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS:
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
    case CU_POINTER_ATTRIBUTE_MAPPED:
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE: return store<unsigned>(data, 0);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: return store(data, kInvalidDevice);
    case CU_POINTER_ATTRIBUTE_CONTEXT:
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
    case CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES:
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
    case CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR:
    case CU_POINTER_ATTRIBUTE_MAPPING_SIZE:
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE: return store<std::uint64_t>(data, 0);
  }
  throw Error{CUDA_ERROR_INVALID_VALUE, "this pointer attribute is not simulated"};
}

Allocation& known(Driver& state, CUdeviceptr address, CUresult otherwise = CUDA_ERROR_INVALID_VALUE) {
  Allocation* found = state.memory.find(address);
  if (found == nullptr) throw Error{otherwise, "the driver does not know this address"};
  return *found;
}

}  // namespace

extern "C" {

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* attributes, void** data,
                                CUdeviceptr address) {
  // A program may ask very often before cuInit: that answer is counted, and costs no exception.
  bool initialised = false;
  const auto query = [&](Driver& state) {
    ++state.counters.pointer_queries;
    initialised = state.initialised;
    if (!initialised) return;
    require_argument(count > 0 && attributes != nullptr && data != nullptr, "no attributes were asked for");
    const Allocation* found = state.memory.find(address);
    for (unsigned i = 0; i < count; ++i) {
      found != nullptr ? answer(data[i], attributes[i], *found, address)
                       : answer_for_pageable(data[i], attributes[i]);
    }
  };
  const CUresult result = early_driver_call(__func__, query, leave_as_is);
  return result == CUDA_SUCCESS && !initialised ? CUDA_ERROR_NOT_INITIALIZED : result;
}

CUresult cuPointerGetAttribute(void* data, CUpointer_attribute attribute, CUdeviceptr address) {
  return driver_call(__func__, [&](Driver& state) {
    ++state.counters.pointer_queries;
    const Allocation& found = known(state, address);
    require_argument(attribute != CU_POINTER_ATTRIBUTE_HOST_POINTER || !found.hidden(),
                     "the host cannot reach this memory");
    answer(data, attribute, found, address);
  });
}

CUresult cuPointerSetAttribute(const void* value, CUpointer_attribute attribute, CUdeviceptr address) {
  return driver_call(__func__, [&](Driver& state) {
    require_argument(attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, "only SYNC_MEMOPS can be set");
    state.captures.admit_unsafe_call();
    Allocation& found = known(state, address);
    require(found.kind != Kind::mapped, CUDA_ERROR_NOT_SUPPORTED, "mapped memory has no SYNC_MEMOPS");
    found.sync_memops = pointee(static_cast<const unsigned*>(value)) != 0;
  });
}

CUresult cuMemGetAddressRange_v2(CUdeviceptr* base, size_t* bytes, CUdeviceptr address) {
  return driver_call(__func__, [&](Driver& state) {
    state.current_context();
    const Allocation& found = known(state, address, CUDA_ERROR_NOT_FOUND);
    if (base != nullptr) *base = found.base;
    if (bytes != nullptr) *bytes = found.bytes;
  });
}

CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr* address, void* pointer, unsigned flags) {
  return driver_call(__func__, [&](Driver& state) {
    state.current_context();
    require_argument(flags == 0, "the flags must be 0");
    require_argument(!known(state, address_of(pointer)).on_gpu(), "this is not pinned host memory");
    pointee(address) = address_of(pointer);
  });
}

}  // extern "C"
}  // namespace sim
