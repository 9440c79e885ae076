// What each kind of memory is, and what the driver says of it.
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <set>

#include "fixture.hpp"

namespace conformance {
namespace {

using Memory = WithContext;

TEST_F(Memory, OrdinaryHostMemoryIsUnknownButNoError) {
  const Bytes heap(100);
  static int global = 0;
  for (const CUdeviceptr address : {address_of(heap.data()), address_of(&heap), address_of(&global)}) {
    const PointerFacts facts = ask_about(address);
    EXPECT_EQ(facts.result, CUDA_SUCCESS);
    EXPECT_EQ(facts.type, 0);
    EXPECT_EQ(facts.managed, 0);
    EXPECT_EQ(facts.context, nullptr);
    unsigned type = 0;
    CUipcMemHandle handle;
    EXPECT_EQ(cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address),
              CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQ(cuIpcGetMemHandle(&handle, address), CUDA_ERROR_INVALID_VALUE);
  }
}

TEST_F(Memory, TheKindsCanBeToldApart) {
  const struct {
    Kind kind;
    unsigned type, managed;
    CUcontext context;
    CUresult sharing;
  } rows[] = {{Kind::pinned, CU_MEMORYTYPE_HOST, 0, primary, CUDA_ERROR_INVALID_VALUE},
              {Kind::device, CU_MEMORYTYPE_DEVICE, 0, primary, CUDA_SUCCESS},
              {Kind::managed, CU_MEMORYTYPE_DEVICE, 1, primary, CUDA_ERROR_INVALID_VALUE},
              {Kind::pool, CU_MEMORYTYPE_DEVICE, 0, nullptr, CUDA_ERROR_INVALID_VALUE}};
  for (const auto& row : rows) {
    SCOPED_TRACE(static_cast<int>(row.kind));
    const CUdeviceptr address = allocate(row.kind, 4096);
    const PointerFacts facts = ask_about(address);
    CUipcMemHandle handle;
    EXPECT_EQ(facts.result, CUDA_SUCCESS);
    EXPECT_EQ(facts.type, row.type);
    EXPECT_EQ(facts.managed, row.managed);
    EXPECT_EQ(facts.context, row.context);
    EXPECT_EQ(facts.ordinal, 0);
    EXPECT_EQ(cuIpcGetMemHandle(&handle, address), row.sharing);
  }
}

TEST_F(Memory, AnInnerAddressGivesTheRangeOfItsAllocation) {
  for (const Kind kind : kGpuKinds) {
    for (const size_t size : {1000, 5'000'000}) {
      const CUdeviceptr address = allocate(kind, size);
      const PointerFacts facts = ask_about(address + size - 1);
      EXPECT_LE(facts.start, address);
      EXPECT_GE(facts.start + facts.size, address + size);
    }
  }
  const CUdeviceptr address = allocate(Kind::device, 1024);
  CUdeviceptr base = 0;
  size_t size = 0;
  must(cuMemGetAddressRange_v2(&base, &size, address + 500));
  EXPECT_EQ(base, address);
  EXPECT_EQ(size, 1024);
}

TEST_F(Memory, FreedMemoryIsUnknownAgain) {
  const CUdeviceptr address = allocate(Kind::device, 4096);
  must(cuMemFree_v2(address));
  EXPECT_EQ(ask_about(address).type, 0);
}

TEST_F(Memory, TheCpuCanReadOnlyManagedMemory) {
  int ends[2];
  ASSERT_EQ(pipe(ends), 0);
  for (const Kind kind : {Kind::device, Kind::pool}) {
    EXPECT_EQ(write(ends[1], pointer_to(allocate(kind, 64)), 64), -1);
    EXPECT_EQ(errno, EFAULT);
  }
  close(ends[0]);
  close(ends[1]);
  EXPECT_EQ(std::memcmp(pointer_to(allocate_with(Kind::managed, pattern(64))), pattern(64).data(), 64), 0);
}

// The guard takes an address for host memory, without asking, if it shares such a page with host memory.
TEST_F(Memory, NoHeapOrStackSharesAnAlignedTwoMebibytesWithGpuMemory) {
  constexpr size_t page = 2 << 20;
  std::set<CUdeviceptr> gpu_pages;
  std::vector<Bytes> heap;
  for (const size_t size : {1, 5000, 300'000, 1'500'000, 3'000'001}) {
    for (const Kind kind : kGpuKinds) {
      const CUdeviceptr address = allocate(kind, size);
      gpu_pages.insert({address / page, (address + size - 1) / page});
      heap.emplace_back(size);
    }
  }
  for (const Bytes& block : heap) {
    EXPECT_FALSE(gpu_pages.contains(address_of(&block.front()) / page));
    EXPECT_FALSE(gpu_pages.contains(address_of(&block.back()) / page));
  }
  EXPECT_FALSE(gpu_pages.contains(address_of(&heap) / page));
}

TEST_F(Memory, SmallAllocationsLieSideBySideAndStayDistinct) {
  std::set<CUdeviceptr> addresses;
  for (int i = 0; i < 100'000; ++i) addresses.insert(allocate(Kind::device, 512));
  ASSERT_EQ(addresses.size(), 100'000);
  size_t neighbours = 0;
  for (const CUdeviceptr address : addresses) {
    ASSERT_EQ(address % 512, 0);
    ASSERT_EQ(ask_about(address + 511).start, address);
    neighbours += addresses.count(address + 512);
  }
  EXPECT_GT(neighbours, 99'000);
}

TEST_F(Memory, TooMuchIsAnErrorThatLeavesTheContextUsable) {
  size_t free_bytes = 0;
  size_t total_bytes = 0;
  CUdeviceptr address = 0;
  must(cuMemGetInfo_v2(&free_bytes, &total_bytes));
  EXPECT_EQ(cuMemAlloc_v2(&address, 2 * total_bytes), CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_EQ(download(allocate_with(Kind::device, pattern(8)), 8), pattern(8));
}

TEST_F(Memory, ARangeIsRegisteredOnce) {
  Bytes host(1 << 16);
  must(cuMemHostRegister_v2(host.data(), host.size(), kRegisterPortable));
  EXPECT_EQ(ask_about(address_of(&host.back())).type, CU_MEMORYTYPE_HOST);
  EXPECT_EQ(cuMemHostRegister_v2(&host[8192], 4096, kRegisterPortable),
            CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
  must(cuMemHostUnregister(host.data()));
  EXPECT_EQ(ask_about(address_of(host.data())).type, 0);
  EXPECT_EQ(cuMemHostUnregister(host.data()), CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
}

TEST_F(Memory, APortableRegistrationServesAnotherContext) {
  Bytes host(1 << 16);
  must(cuMemHostRegister_v2(host.data(), host.size(), kRegisterPortable));
  CUcontext other = nullptr;
  must(cuCtxCreate_v2(&other, 0, 0));
  CUstream stream = create_stream();
  must(cuMemcpyAsync(address_of(host.data()), allocate_with(Kind::device, pattern(host.size())), host.size(),
                     stream));
  must(cuStreamSynchronize(stream));
  EXPECT_EQ(host, pattern(host.size()));
  EXPECT_EQ(cuMemHostUnregister(host.data()), CUDA_SUCCESS);
  must(cuCtxDestroy_v2(other));
}

}  // namespace
}  // namespace conformance
