// Counters, injected failures, the write observer and the environment variables.
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <thread>

#include "../kernel.hpp"
#include "../peer.hpp"
#include "control_calls.hpp"
#include "fresh_runtime.hpp"

namespace conformance {
namespace {

class Control : public WithContext {
 protected:
  void TearDown() override {
    cudaSimFail(nullptr, 0, 0);
    cudaSimObserveWrites(nullptr, nullptr);
    WithContext::TearDown();
  }
};

TEST_F(Control, CopiesAreCountedByDirection) {
  const CUdeviceptr first = allocate(Kind::device, 100);
  const CUdeviceptr second = allocate(Kind::managed, 100);
  Bytes host(100);
  CUstream stream = create_stream();
  const auto rows = unified_2d(address_of(host.data()), 2, first, 10, 2, 5);
  const CudaSimCounters before = counters();
  must(cuMemcpy(first, address_of(host.data()), 100));
  must(cuMemcpyAsync(second, first, 30, stream));
  must(cuMemcpy2DAsync_v2(&rows, stream));
  must(cuStreamSynchronize(stream));
  ask_about(first);
  const CudaSimCounters after = counters();
  EXPECT_EQ(after.calls - before.calls, 5);
  EXPECT_EQ(after.pointer_queries - before.pointer_queries, 1);
  EXPECT_EQ(after.copies - before.copies, 3);
  EXPECT_EQ(after.copies_to_device - before.copies_to_device, 1);
  EXPECT_EQ(after.copies_on_device - before.copies_on_device, 1);
  EXPECT_EQ(after.copies_to_host - before.copies_to_host, 1);
  EXPECT_EQ(after.default_stream_copies - before.default_stream_copies, 1);
  EXPECT_EQ(after.waits - before.waits, 1);
  EXPECT_EQ(after.bytes_to_device - before.bytes_to_device, 100);
  EXPECT_EQ(after.bytes_on_device - before.bytes_on_device, 30);
  EXPECT_EQ(after.bytes_to_host - before.bytes_to_host, 10);
}

TEST_F(Control, WorkForTheComputeEngineIsCounted) {
  constexpr size_t large = 32 << 10;
  const CUdeviceptr memory = allocate(Kind::device, 2 * large);
  const CUdeviceptr pinned = allocate(Kind::pinned, large);
  const Bytes pageable(8);
  CUfunction kernel = load_kernel("");
  std::uint64_t counted = counters().compute_engine_uses;
  const auto uses = [&](CUresult queued) {
    must(queued);
    const std::uint64_t before = std::exchange(counted, counters().compute_engine_uses);
    return counted - before;
  };
  const auto rows_from = [&](CUdeviceptr source, size_t rows) {
    const auto box = unified_2d(memory, 4, source, 4, 4, rows);
    return cuMemcpy2DAsync_v2(&box, nullptr);
  };
  EXPECT_EQ(uses(launch(kernel, 0)), 1);
  EXPECT_EQ(uses(cuMemsetD8_v2(memory, 0, 8)), 1);
  EXPECT_EQ(uses(cuMemcpy(memory, memory + large, large)), 1);
  EXPECT_EQ(uses(cuMemcpy(pinned, memory, 8)), 0);
  EXPECT_EQ(uses(cuMemcpy(memory, pinned, large - 1)), 1);
  EXPECT_EQ(uses(cuMemcpy(memory, pinned, large)), 0);
  EXPECT_EQ(uses(rows_from(pinned, 1)), 1);
  EXPECT_EQ(uses(rows_from(pinned, 2)), 0);
  EXPECT_EQ(uses(rows_from(address_of(pageable.data()), 2)), 1);
  EXPECT_EQ(uses(rows_from(memory + large, 2)), 1);
  must(cuCtxSynchronize());
}

TEST_F(Control, AllocationsAreCountedByKind) {
  const CudaSimCounters before = counters();
  for (const Kind kind : {Kind::pinned, Kind::device, Kind::device, Kind::pool, Kind::managed})
    allocate(kind, 1);
  const CudaSimCounters after = counters();
  EXPECT_EQ(after.allocations - before.allocations, 5);
  EXPECT_EQ(after.device_allocations - before.device_allocations, 2);
  EXPECT_EQ(after.pool_allocations - before.pool_allocations, 1);
  EXPECT_EQ(after.managed_allocations - before.managed_allocations, 1);
}

TEST_F(Control, ResourcesAreCountedUntilAResetEndsThem) {
  Bytes host(5000);
  const CudaSimCounters before = counters();
  must(cuMemHostRegister_v2(host.data(), host.size(), 0));
  must(cuMemFreeHost(pointer_to(allocate(Kind::pinned, 1000))));
  create_stream();
  EXPECT_EQ(counters().pinnings - before.pinnings, 2);
  EXPECT_EQ(counters().pinned_bytes, 5000);
  EXPECT_EQ(counters().peak_pinned_bytes, std::max<std::uint64_t>(before.peak_pinned_bytes, 6000));
  EXPECT_EQ(counters().live_streams, 1);
  restart_context();
  EXPECT_EQ(counters().pinned_bytes, 0);
  EXPECT_EQ(counters().live_streams, 0);
  EXPECT_EQ(counters().contexts_created - before.contexts_created, 1);
}

TEST_F(Control, OnlyTheChosenCallFails) {
  CUdeviceptr address = 0;
  const std::uint64_t before = cudaSimFailuresInjected();
  cudaSimFail("cuMemAlloc", 2, CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_EQ(cuMemAlloc_v2(&address, 1), CUDA_SUCCESS);
  EXPECT_EQ(cuMemAllocManaged(&address, 1, CU_MEM_ATTACH_GLOBAL), CUDA_SUCCESS);
  EXPECT_EQ(cuMemAlloc_v2(&address, 1), CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_EQ(cuMemAlloc_v2(&address, 1), CUDA_SUCCESS);
  EXPECT_EQ(cudaSimFailuresInjected() - before, 1);
}

TEST_F(Control, EveryCallCanFailButErrorsKeepTheirNames) {
  const char* name = nullptr;
  cudaSimFail("*", 0, CUDA_ERROR_UNKNOWN);
  EXPECT_EQ(cuCtxSynchronize(), CUDA_ERROR_UNKNOWN);
  EXPECT_EQ(ask_about(0).result, CUDA_ERROR_UNKNOWN);
  EXPECT_EQ(cuGetErrorName(CUDA_ERROR_UNKNOWN, &name), CUDA_SUCCESS);
  cudaSimFail(nullptr, 0, 0);
  EXPECT_EQ(cuCtxSynchronize(), CUDA_SUCCESS);
}

TEST_F(Control, WaitsForTheDeviceAreCountedInAllAndByThread) {
  const std::uint64_t all = counters().device_waits;
  const std::uint64_t own = cudaSimDeviceWaitsOfThread();
  CUfunction kernel = load_kernel("");
  for (int round = 0; round < 3; ++round) must(launch(kernel, 0));
  must(cuStreamSynchronize(nullptr));
  std::thread([&] {
    must(cuCtxSetCurrent(primary));
    must(cuMemFree_v2(allocate(Kind::device, 1)));
    EXPECT_EQ(cudaSimDeviceWaitsOfThread(), 1);
  }).join();
  EXPECT_EQ(cudaSimDeviceWaitsOfThread() - own, 3);
  EXPECT_EQ(counters().device_waits - all, 4);
}

TEST_F(Control, AFailedWaitDropsItsCopies) {
  const CUdeviceptr memory = allocate_with(Kind::device, {1});
  CUstream stream = create_stream();
  CUevent event = nullptr;
  must(cuEventCreate(&event, 0));
  const std::function<CUresult()> waits[] = {[&] { return cuStreamSynchronize(stream); },
                                             [&] { return cuEventSynchronize(event); }, cuCtxSynchronize};
  for (const auto& wait : waits) {
    unsigned char fetched = 0;
    must(cuMemcpyAsync(address_of(&fetched), memory, 1, stream));
    must(cuEventRecord(event, stream));
    cudaSimFail("*", 1, CUDA_ERROR_LAUNCH_FAILED);
    EXPECT_EQ(wait(), CUDA_ERROR_LAUNCH_FAILED);
    must(cuCtxSynchronize());
    EXPECT_EQ(fetched, 0);
  }
}

TEST_F(Control, TheObserverSeesEachRowWrittenToTheDevice) {
  using Ranges = std::vector<std::pair<CUdeviceptr, std::uint64_t>>;
  const CUdeviceptr memory = allocate(Kind::device, 100);
  const Bytes same_as_before(6, kCudaSimPoison);
  Ranges seen;
  const auto record = [](const void* address, std::uint64_t bytes, void* user) {
    static_cast<Ranges*>(user)->emplace_back(address_of(address), bytes);
  };
  cudaSimObserveWrites(record, &seen);
  const auto rows = unified_2d(memory + 1, 10, address_of(same_as_before.data()), 3, 3, 2);
  must(cuMemcpy2D_v2(&rows));
  download(memory, 100);
  EXPECT_EQ(seen, (Ranges{{memory + 1, 3}, {memory + 11, 3}}));
}

TEST_F(Control, AKernelsStoresAreObservedOrCounted) {
  const CUdeviceptr memory = allocate(Kind::device, 100);
  CUfunction store = load_kernel("st.global.u8 [%buffer+3], %r0;");
  std::pair<CUdeviceptr, std::uint64_t> seen;
  const auto record = [](const void* address, std::uint64_t bytes, void* user) {
    *static_cast<decltype(seen)*>(user) = {address_of(address), bytes};
  };
  cudaSimObserveWrites(record, &seen);
  const CudaSimCounters before = counters();
  must(launch(store, memory));
  must(launch(store, allocate(Kind::pinned, 100)));
  must(cuCtxSynchronize());
  EXPECT_EQ(seen.first, memory + 3);
  EXPECT_EQ(seen.second, 1);
  EXPECT_EQ(counters().bytes_to_host - before.bytes_to_host, 1);
  EXPECT_EQ(counters().kernel_launches - before.kernel_launches, 2);
}

TEST(Variables, SetTheNumberOfDevices) {
  with_variables({{"CUDA_SIM_DEVICES", "0"}}, [] { EXPECT_EQ(cuInit(0), CUDA_ERROR_NO_DEVICE); });
  with_variables({{"CUDA_SIM_DEVICES", "5"}}, [] {
    int count = 0;
    must(cuInit(0));
    must(cuDeviceGetCount(&count));
    EXPECT_EQ(count, 5);
  });
}

TEST(Variables, SetTheSizeOfADevice) {
  with_variables({{"CUDA_SIM_MEMORY_MIB", "3"}}, [] {
    CUcontext context = nullptr;
    CUdeviceptr address = 0;
    must(cuInit(0));
    must(cuCtxCreate_v2(&context, 0, 0));
    must(cuMemAlloc_v2(&address, 2 << 20));
    EXPECT_EQ(cuMemAlloc_v2(&address, 2 << 20), CUDA_ERROR_OUT_OF_MEMORY);
    must(cuMemFree_v2(address));
    EXPECT_EQ(cuMemAlloc_v2(&address, 3 << 20), CUDA_SUCCESS);
  });
}

TEST(Variables, InjectAFailure) {
  with_variables({{"CUDA_SIM_FAIL", "cuInit"}}, [] { EXPECT_EQ(cuInit(0), CUDA_ERROR_UNKNOWN); });
  with_variables({{"CUDA_SIM_FAIL", "cuInit:2:304"}}, [] {
    EXPECT_EQ(cuInit(0), CUDA_SUCCESS);
    EXPECT_EQ(cuInit(0), CUDA_ERROR_OPERATING_SYSTEM);
    EXPECT_EQ(cuInit(0), CUDA_SUCCESS);
  });
}

TEST(Variables, PrintCountersAndReasons) {
  with_variables(
      {{"CUDA_SIM_STATS", "1"}}, [] { must(cuInit(0)); }, "cuda-sim: pid=[0-9]+ calls=1 ");
  with_variables(
      {{"CUDA_SIM_EXPLAIN", "1"}}, [] { cuCtxSynchronize(); }, "cuCtxSynchronize returns 3: cuInit has not");
}

TEST(Variables, TheProcessesOfOneJobTakeTheComputeEngineFromEachOther) {
  const auto start_a_job = [] {
    const std::string file = std::to_string(getpid()) + "/fd/" + std::to_string(memfd_create("job", 0));
    setenv("CUDA_SIM_JOB_FILE", ("/proc/" + file).c_str(), 1);
  };
  in_fresh_process([&] {
    start_a_job();
    const Peer stranger;
    start_a_job();
    const Peer peer;
    CUcontext context = nullptr;
    CUdeviceptr memory = 0;
    must(cuInit(0));
    must(cuCtxCreate_v2(&context, 0, 0));
    must(cuMemAlloc_v2(&memory, 8));
    const auto switches_after_a_use = [&] {
      upload(memory, Bytes(8));
      return counters().context_switches;
    };
    EXPECT_EQ(switches_after_a_use(), 0);
    stranger.share(8, 8, 0);
    EXPECT_EQ(switches_after_a_use(), 0);
    peer.share(8, 8, 0);
    EXPECT_EQ(switches_after_a_use(), 1);
    peer.holds(8, 0);
    EXPECT_EQ(switches_after_a_use(), 1);
  });
}

TEST(Variables, AMalformedOneIsNamedAndStopsInit) {
  const auto refused = [] { EXPECT_EQ(cuInit(0), CUDA_ERROR_INVALID_VALUE); };
  with_variables({{"CUDA_SIM_DEVICES", "-1"}}, refused, "CUDA_SIM_DEVICES is '-1'");
  with_variables({{"CUDA_SIM_FAIL", "cuMemAlloc_v2"}}, refused, "without _v2");
  with_variables({{"CUDA_SIM_JOB_FILE", "/"}}, refused, "CUDA_SIM_JOB_FILE is '/'");
  with_variables({{"CUDA_SIM_FAIL", "cuInit:x"}}, refused, "CUDA_SIM_FAIL is 'cuInit:x'");
}

}  // namespace
}  // namespace conformance
