// The cost model: its schedule by a clock of the test's own, and the driver with the model on.
#include <algorithm>
#include <cstdlib>
#include <memory>

#include "../kernel.hpp"
#include "control_calls.hpp"
#include "sim/cuda/costs.hpp"

namespace conformance {
namespace {

using sim::Cost;
using sim::Engine;
using sim::PieceId;

class Schedule : public testing::Test {
 protected:
  static constexpr size_t kKib = 1 << 10, kMib = 1 << 20;
  static constexpr double kStart = 1;

  static Cost transfer(Engine engine, size_t bytes) {
    return sim::cost_of_transfer(engine, {bytes, 1, 1}, false);
  }

  PieceId queue(pid_t process, const Cost& cost, PieceId after = 0, PieceId also_after = 0,
                CUdevice device = 0) {
    now += cost.call;
    return timeline->try_add({cost, device, process, {after, also_after}}, now);
  }

  // The microseconds since the last wait ended.
  double wait_for(PieceId piece) {
    while (!timeline->has_ended(piece, now)) now += 0.01;
    return now - std::exchange(last_wait, now);
  }

  const std::unique_ptr<sim::Timeline> timeline = std::make_unique<sim::Timeline>();
  double now = kStart, last_wait = kStart;
};

// No constant comes from these sizes, nor from the pipeline's totals.
TEST_F(Schedule, GivesWhatAnH100TookForOtherSizes) {
  const auto there_and_back = [&](size_t bytes) {
    const double out = wait_for(queue(1, transfer(Engine::to_host, bytes)));
    return out + wait_for(queue(1, transfer(Engine::to_device, bytes)));
  };
  EXPECT_NEAR(there_and_back(64 * kKib) / 16.0, 1, 0.05);
  EXPECT_NEAR(there_and_back(4 * kMib) / 166, 1, 0.05);
  EXPECT_NEAR(wait_for(queue(1, sim::cost_of_copy_on_device({4 * kMib, 1, 1}))) / 10.6, 1, 0.05);
  // A sum of 64 MiB for 4 ranks.
  EXPECT_NEAR(wait_for(queue(1, sim::cost_of_kernel({.device = 512 * kMib}))) / 204, 1, 0.05);

  const auto pipeline = [&](size_t bytes, size_t piece) {
    PieceId out = 0, in = 0;
    for (size_t done = 0; done < bytes; done += piece) {
      out = queue(1, sim::cost_of_event(), queue(1, transfer(Engine::to_host, piece), out));
      in = queue(2, transfer(Engine::to_device, piece), in, out);
    }
    return wait_for(in);
  };
  EXPECT_NEAR(pipeline(kMib, 128 * kKib) / 64, 1, 0.15);
  EXPECT_NEAR(pipeline(4 * kMib, 512 * kKib) / 141, 1, 0.15);
  EXPECT_NEAR(pipeline(64 * kMib, 512 * kKib) / 1925, 1, 0.15);
}

TEST_F(Schedule, OnlyTheComputeEngineOfOneDeviceSwitchesBetweenProcesses) {
  const Cost kernel = sim::cost_of_kernel({});
  const double alone = wait_for(queue(1, kernel));
  EXPECT_LT(wait_for(queue(2, transfer(Engine::to_device, 8))), alone);
  EXPECT_NEAR(wait_for(queue(2, kernel, 0, 0, 1)), alone, 0.1);
  EXPECT_NEAR(wait_for(queue(1, kernel)), alone, 0.1);
  EXPECT_NEAR(wait_for(queue(2, kernel)), alone + sim::kContextSwitch, 0.1);
}

TEST_F(Schedule, TheResidentProcessFinishesItsReadyWorkFirst) {
  const Cost kernel = sim::cost_of_kernel({.device = 64 * kMib});
  const PieceId first = queue(1, kernel), other = queue(2, kernel);
  wait_for(queue(1, kernel, first));
  EXPECT_FALSE(timeline->has_ended(other, now));
  EXPECT_GT(wait_for(other), sim::kContextSwitch);
}

TEST_F(Schedule, CopiesOfOneDirectionTakeTurns) {
  const Cost out = transfer(Engine::to_host, 64 * kMib);
  const double alone = wait_for(queue(1, out));
  queue(1, out);
  EXPECT_NEAR(wait_for(queue(2, out)) / alone, 2, 0.01);
  queue(1, out);
  EXPECT_NEAR(wait_for(queue(2, transfer(Engine::to_device, 64 * kMib))) / alone, sim::kBothDirections, 0.01);
}

TEST_F(Schedule, AFullTimelineTakesMoreOnceItsOldestPieceHasEnded) {
  const Cost slow{Engine::to_host, 0, 100};
  const PieceId oldest = queue(1, slow);
  PieceId newest = oldest;
  while (const PieceId next = queue(1, slow, newest)) newest = next;
  wait_for(oldest);
  EXPECT_EQ(queue(1, slow, newest), newest + 1);
  EXPECT_TRUE(timeline->has_ended(oldest, now));
  EXPECT_FALSE(timeline->has_ended(newest + 1, now));
}

void with_the_model(const std::function<void(CUdeviceptr)>& body) {
  in_fresh_process([&] {
    setenv("CUDA_SIM_MODEL", "1", 1);
    CUcontext context = nullptr;
    CUdeviceptr memory = 0;
    must(cuInit(0));
    must(cuCtxCreate_v2(&context, 0, 0));
    must(cuMemAlloc_v2(&memory, 1 << 20));
    body(memory);
  });
}

TEST(Model, WorkStillRunsInItsOrder) {
  with_the_model([](CUdeviceptr memory) {
    const Bytes sent = pattern(1 << 20);
    Bytes received(sent.size());
    CUstream in = create_stream(CU_STREAM_NON_BLOCKING), out = create_stream(CU_STREAM_NON_BLOCKING);
    CUevent arrived = create_event();
    must(cuMemcpyAsync(memory, address_of(sent.data()), sent.size(), in));
    must(cuEventRecord(arrived, in));
    must(cuStreamWaitEvent(out, arrived, 0));
    must(cuMemcpyAsync(address_of(received.data()), memory, sent.size(), out));
    while (cuStreamQuery(out) == CUDA_ERROR_NOT_READY) continue;
    EXPECT_TRUE(received == sent);
  });
}

TEST(Model, SkippedWorkIsCountedAndMovesOnlyItsEnds) {
  with_the_model([](CUdeviceptr memory) {
    Bytes expected(8192, 1);
    upload(memory, expected);
    CUfunction store = load_kernel("st.global.u8 [%buffer+100], %r0;");
    const CudaSimCounters before = counters();
    cudaSimSkipData(4096);
    upload(memory, Bytes(8192, 2));
    upload(memory + 1000, Bytes(4096, 3));
    must(launch(store, memory));
    cudaSimSkipData(0);
    std::fill_n(expected.begin(), 64, 2);
    std::fill_n(expected.rbegin(), 64, 2);
    std::fill_n(expected.begin() + 1000, 4096, 3);
    EXPECT_TRUE(download(memory, 8192) == expected);
    EXPECT_EQ(counters().bytes_to_device - before.bytes_to_device, 8192 + 4096);
    EXPECT_EQ(counters().kernel_launches - before.kernel_launches, 1);
  });
}

}  // namespace
}  // namespace conformance
