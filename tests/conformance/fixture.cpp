#include "fixture.hpp"

namespace conformance {

void upload(CUdeviceptr to, const Bytes& bytes) {
  must(cuMemcpy(to, address_of(bytes.data()), bytes.size()));
  must(cuCtxSynchronize());
}

Bytes download(CUdeviceptr from, size_t size) {
  Bytes bytes(size);
  must(cuCtxSynchronize());
  must(cuMemcpy(address_of(bytes.data()), from, size));
  return bytes;
}

CUstream create_stream(unsigned flags) {
  CUstream stream = nullptr;
  must(cuStreamCreate(&stream, flags));
  return stream;
}

CUevent create_event() {
  CUevent event = nullptr;
  must(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
  return event;
}

CUresult set_sync_memops(CUdeviceptr address) {
  const unsigned on = 1;
  return cuPointerSetAttribute(&on, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, address);
}

CUcontext current_context() {
  CUcontext context = nullptr;
  must(cuCtxGetCurrent(&context));
  return context;
}

PointerFacts ask_about(CUdeviceptr address) {
  PointerFacts facts;
  CUpointer_attribute attributes[] = {
      CU_POINTER_ATTRIBUTE_MEMORY_TYPE,      CU_POINTER_ATTRIBUTE_IS_MANAGED,
      CU_POINTER_ATTRIBUTE_CONTEXT,          CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
      CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE};
  void* values[] = {&facts.type, &facts.managed, &facts.context, &facts.ordinal, &facts.start, &facts.size};
  facts.result = cuPointerGetAttributes(std::size(attributes), attributes, values, address);
  return facts;
}

CUDA_MEMCPY2D unified_2d(CUdeviceptr to, size_t to_pitch, CUdeviceptr from, size_t from_pitch, size_t width,
                         size_t height) {
  CUDA_MEMCPY2D copy{};
  copy.srcMemoryType = copy.dstMemoryType = CU_MEMORYTYPE_UNIFIED;
  copy.srcDevice = from;
  copy.srcPitch = from_pitch;
  copy.dstDevice = to;
  copy.dstPitch = to_pitch;
  copy.WidthInBytes = width;
  copy.Height = height;
  return copy;
}

CUDA_MEMCPY3D unified_3d(Grid to, Grid from, size_t width, size_t height, size_t depth) {
  CUDA_MEMCPY3D copy{};
  copy.srcMemoryType = copy.dstMemoryType = CU_MEMORYTYPE_UNIFIED;
  copy.srcDevice = from.start;
  copy.srcPitch = from.pitch;
  copy.srcHeight = from.rows;
  copy.dstDevice = to.start;
  copy.dstPitch = to.pitch;
  copy.dstHeight = to.rows;
  copy.WidthInBytes = width;
  copy.Height = height;
  copy.Depth = depth;
  return copy;
}

void WithContext::SetUp() {
  must(cuInit(0));
  must(cuDevicePrimaryCtxRetain(&primary, 0));
  must(cuCtxSetCurrent(primary));
}

void WithContext::TearDown() {
  if (primary == nullptr) return;
  // A reset does not free pool memory. These calls may fail, if the test ruined the context.
  cuCtxSetCurrent(primary);
  for (const CUdeviceptr address : pool_memory_) cuMemFree_v2(address);
  mapped_memory_.clear();
  while (current_context() != nullptr) must(cuCtxPopCurrent_v2(nullptr));
  int devices = 0;
  must(cuDeviceGetCount(&devices));
  must(cuDevicePrimaryCtxRelease_v2(0));
  for (int device = 0; device < devices; ++device) must(cuDevicePrimaryCtxReset_v2(device));
}

CUdeviceptr WithContext::allocate(Kind kind, size_t size) {
  CUdeviceptr address = 0;
  void* host = nullptr;
  switch (kind) {
    case Kind::pinned: must(cuMemHostAlloc(&host, size, 0)); return address_of(host);
    case Kind::mapped: return address_of(mapped_memory_.emplace_back(size).data());
    case Kind::device: must(cuMemAlloc_v2(&address, size)); break;
    case Kind::managed: must(cuMemAllocManaged(&address, size, CU_MEM_ATTACH_GLOBAL)); break;
    case Kind::pool:
      must(cuMemAllocAsync(&address, size, nullptr));
      must(cuCtxSynchronize());
      pool_memory_.push_back(address);
      break;
  }
  return address;
}

CUdeviceptr WithContext::allocate_with(Kind kind, const Bytes& bytes) {
  const CUdeviceptr address = allocate(kind, bytes.size());
  upload(address, bytes);
  return address;
}

void WithContext::restart_context() {
  must(cuDevicePrimaryCtxReset_v2(0));
  must(cuDevicePrimaryCtxRetain(&primary, 0));
  must(cuDevicePrimaryCtxRelease_v2(0));
  must(cuCtxSetCurrent(primary));
}

}  // namespace conformance
