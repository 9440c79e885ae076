#pragma once

#include <gtest/gtest.h>

#include <deque>
#include <functional>
#include <vector>

#include "loaded_driver.hpp"
#include "mpi/support/driver.hpp"
#include "pattern.hpp"
#include "second_process.hpp"

namespace conformance {

using mpimedic::test::driver::MappedMemory;
using mpimedic::test::driver::RunningKernel;

enum class Kind { pinned, device, managed, pool, mapped };
constexpr Kind kGpuKinds[] = {Kind::device, Kind::managed, Kind::pool};

// These two wait for the whole context.
void upload(CUdeviceptr to, const Bytes& bytes);
Bytes download(CUdeviceptr from, size_t size);

CUstream create_stream(unsigned flags = CU_STREAM_DEFAULT);
CUevent create_event();
CUcontext current_context();
CUresult set_sync_memops(CUdeviceptr address);

// The guard's query. Each field starts as something that no driver would answer.
struct PointerFacts {
  CUresult result = CUDA_ERROR_UNKNOWN;
  unsigned type = 77;
  unsigned managed = 0;  // zero, since a driver may write only one byte
  CUcontext context = reinterpret_cast<CUcontext>(77);
  int ordinal = 77;
  CUdeviceptr start = 77;
  size_t size = 77;
};
PointerFacts ask_about(CUdeviceptr address);

CUDA_MEMCPY2D unified_2d(CUdeviceptr to, size_t to_pitch, CUdeviceptr from, size_t from_pitch, size_t width,
                         size_t height);

struct Grid {
  CUdeviceptr start;
  size_t pitch, rows;
};
CUDA_MEMCPY3D unified_3d(Grid to, Grid from, size_t width, size_t height, size_t depth);

// Each test has the primary context of device 0 current, and resets it at the end.
class WithContext : public testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

  CUdeviceptr allocate(Kind kind, size_t size);
  CUdeviceptr allocate_with(Kind kind, const Bytes& bytes);
  void restart_context();

  CUcontext primary = nullptr;

 private:
  std::vector<CUdeviceptr> pool_memory_;
  std::deque<MappedMemory> mapped_memory_;
};

}  // namespace conformance
