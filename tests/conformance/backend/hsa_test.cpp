// What the ROCm back end assumes of HSA. The calls are made through its own declarations.
#include <algorithm>
#include <cstring>

#include "device/rocm/hsa.hpp"
#include "owner.hpp"

namespace conformance {
namespace {

namespace rocm = device::rocm;

rocm::PointerInfo pointer_info_at(std::uintptr_t address) {
  rocm::PointerInfo info;
  rocm::pointer_info(address, &info, nullptr, nullptr, nullptr);
  return info;
}

class HsaSignal {
 public:
  HsaSignal() { rocm::signal_create(1, 0, nullptr, &handle); }
  HsaSignal(const HsaSignal&) = delete;
  HsaSignal& operator=(const HsaSignal&) = delete;
  ~HsaSignal() { rocm::signal_destroy.try_call(handle); }

  std::int64_t value() const { return rocm::signal_load.try_call(handle); }
  void wait() const {
    while (rocm::signal_wait.try_call(handle, rocm::condition_less, 1, UINT64_MAX, rocm::wait_active) > 0) {
    }
  }

  rocm::Signal handle = 0;
};

class Hsa : public testing::Test {
 protected:
  static constexpr std::size_t kSize = 4096;

  void SetUp() override { rocm::memory_lock(host.data(), kSize, nullptr, 0, &locked); }
  void TearDown() override { rocm::memory_unlock(host.address()); }

  // To the start of the host's memory, with rows packed to 16 bytes.
  int download_rect(const rocm::PitchedPointer& from, const rocm::Dim3& offset,
                    const rocm::Dim3& range) const {
    const rocm::PitchedPointer to{locked, 16, std::size_t{16} * range.y};
    const rocm::Dim3 origin;
    const HsaSignal done;
    const int result = rocm::copy_rect.try_call(&to, &origin, &from, &offset, &range, gpu.agent,
                                                rocm::device_to_host, 0, nullptr, done.handle);
    if (result == rocm::success) done.wait();
    return result;
  }

  const Area on_device{Place::device, pattern(kSize)};
  const Area host{Place::pageable, kSize};
  const rocm::Gpu& gpu = *rocm::gpu_of_agent(pointer_info_at(on_device.address()).owner);
  std::uintptr_t locked = 0;  // the GPU's address for `host`
};

TEST(HsaStart, QueriesFailAndStartNothingUntilHipHasACall) {
  in_fresh_process([] {
    driver::require("hipInit");
    ASSERT_TRUE(device::driver_loaded());
    rocm::PointerInfo info;
    std::uint16_t version = 0;
    EXPECT_EQ(rocm::pointer_info.try_call(4096, &info, nullptr, nullptr, nullptr), rocm::not_initialized);
    EXPECT_EQ(rocm::system_info.try_call(rocm::system_version_major, &version), rocm::not_initialized);
    driver::call("hipPeekAtLastError");
    EXPECT_EQ(rocm::system_info.try_call(rocm::system_version_major, &version), rocm::success);
  });
}

TEST(HsaStart, ItRunsUntilTheLastReferenceIsGivenUp) {
  in_fresh_process([] {
    driver::call("hsa_init");
    ASSERT_TRUE(device::driver_loaded());
    rocm::initialise();
    driver::call("hsa_shut_down");
    EXPECT_TRUE(rocm::hsa_is_running());
    driver::call("hsa_shut_down");
    EXPECT_FALSE(rocm::hsa_is_running());
  });
}

TEST_F(Hsa, DeviceMemoryHasABaseASizeAndAnOwner) {
  const Area small(Place::device, 1000);
  const rocm::PointerInfo info = pointer_info_at(small.address() + 999);
  EXPECT_EQ(info.type, rocm::pointer_allocated);
  EXPECT_EQ(info.agent_base, small.address());
  EXPECT_GE(info.bytes, 1000);
  EXPECT_LE(info.bytes, 4096);
  EXPECT_EQ(info.owner, gpu.agent);
}

TEST_F(Hsa, NoGpuOwnsHostMemory) {
  const Area plain(Place::pageable, kSize);
  const Area pinned(Place::pinned_by_program, kSize);
  EXPECT_EQ(pointer_info_at(plain.address()).type, rocm::pointer_unknown);
  EXPECT_EQ(pointer_info_at(pinned.address()).type, rocm::pointer_allocated);
  EXPECT_EQ(rocm::gpu_of_agent(pointer_info_at(pinned.address()).owner), nullptr);
  // Where the kernel shares the address space with the GPU, a lock leaves no mark.
  const rocm::PointerType type = pointer_info_at(host.address()).type;
  EXPECT_TRUE(type == rocm::pointer_locked || type == rocm::pointer_unknown) << type;
}

TEST_F(Hsa, AQueryFillsInOnlyTheSizeThatItIsGiven) {
  struct {
    rocm::PointerInfo info;
    std::uint64_t after = 77;
  } asked;
  rocm::pointer_info(on_device.address(), &asked.info, nullptr, nullptr, nullptr);
  EXPECT_EQ(asked.after, 77);
}

TEST_F(Hsa, AFreeCallsBackOnceBeforeItReturns) {
  std::vector<void*> freed;
  void* base = nullptr;
  {
    const Area large(Place::device, 32 << 20);
    base = large.data();
    const auto note = [](void* address, void* list) {
      static_cast<std::vector<void*>*>(list)->push_back(address);
    };
    rocm::on_deallocation(large.address(), note, &freed);
    EXPECT_TRUE(freed.empty());
  }
  EXPECT_EQ(pointer_info_at(reinterpret_cast<std::uintptr_t>(base)).type, rocm::pointer_unknown);
  { const Area later(Place::device, 32 << 20); }
  EXPECT_EQ(freed, std::vector{base});
}

TEST_F(Hsa, ACopyWaitsForItsDependencyAndThenLowersItsSignalToZero) {
  const HsaSignal gate;
  const HsaSignal done;
  for (const std::size_t offset : {0, 3}) {
    host.write(Bytes(kSize));
    for (const HsaSignal* signal : {&gate, &done}) rocm::signal_store.try_call(signal->handle, 1);
    rocm::copy_flat(locked + offset, gpu.cpu, on_device.address() + offset, gpu.agent, kSize - offset, 1,
                    &gate.handle, done.handle);
    EXPECT_EQ(done.value(), 1);
    EXPECT_TRUE(host.read() == Bytes(kSize));
    rocm::signal_store.try_call(gate.handle, 0);
    done.wait();
    EXPECT_EQ(done.value(), 0);
    EXPECT_EQ(std::memcmp(host.data() + offset, &pattern(kSize)[offset], kSize - offset), 0);
  }
}

TEST_F(Hsa, AnEmptyCopyNeverSignals) {
  const HsaSignal done;
  rocm::copy_flat(locked, gpu.cpu, on_device.address(), gpu.agent, 0, 0, nullptr, done.handle);
  driver::runtime().wait_for_device();
  EXPECT_EQ(done.value(), 1);
}

TEST_F(Hsa, ARectangleMayStartAndEndAtAnyByte) {
  if (download_rect({on_device.address(), 64, 0}, {}, {4, 1, 1}) != rocm::success)
    GTEST_SKIP() << "the copy engines are off, so the back end copies row by row";
  host.write(Bytes(kSize));
  ASSERT_EQ(download_rect({on_device.address() + 4, 64, 256}, {3}, {5, 3, 2}), rocm::success);
  Bytes expected(kSize);
  const Bytes source = pattern(kSize);
  for (std::size_t row = 0; row < 6; ++row)
    std::copy_n(&source[7 + row / 3 * 256 + row % 3 * 64], 5, &expected[row * 16]);
  EXPECT_TRUE(host.read() == expected);
}

TEST_F(Hsa, ARectangleThatDoesNotSuitTheEngineIsRefusedWhole) {
  const std::uintptr_t base = on_device.address();
  EXPECT_NE(download_rect({base + 1, 64, 0}, {}, {4, 2, 1}), rocm::success);
  EXPECT_NE(download_rect({base, 62, 0}, {}, {4, 2, 1}), rocm::success);
  EXPECT_NE(download_rect({base, 8, 0}, {1}, {8, 2, 1}), rocm::success);
  EXPECT_NE(download_rect({base, 64, 64}, {}, {4, 2, 2}), rocm::success);
  EXPECT_TRUE(host.read() == Bytes(kSize));
}

TEST_F(Hsa, OnlyAWholeAllocationCanBeShared) {
  rocm::IpcHandle handle{};
  const std::size_t bytes = pointer_info_at(on_device.address()).bytes;
  EXPECT_NE(rocm::ipc_create.try_call(on_device.address() + 4, bytes - 4, &handle), rocm::success);
  EXPECT_NE(rocm::ipc_create.try_call(on_device.address(), bytes - 4, &handle), rocm::success);
  EXPECT_EQ(rocm::ipc_create.try_call(on_device.address(), bytes, &handle), rocm::success);
}

TEST_F(Hsa, AttachedMemoryListsTheGpuThatCanReachIt) {
  const Owner owner;
  const device::SharedAllocation shared = owner.share(4 << 20, 0, 0);
  rocm::IpcHandle handle{};
  std::memcpy(&handle, shared.handle.data(), sizeof handle);
  std::uintptr_t theirs = 0;
  rocm::ipc_attach(&handle, shared.bytes, 1, &gpu.agent, &theirs);
  rocm::PointerInfo info;
  std::uint32_t count = 0;
  rocm::Agent* agents = nullptr;
  rocm::pointer_info(theirs + 100, &info, std::malloc, &count, &agents);
  EXPECT_GT(info.type, rocm::pointer_locked);
  EXPECT_EQ(info.agent_base, theirs);
  EXPECT_EQ(info.bytes, shared.bytes);
  EXPECT_EQ(std::count(agents, agents + count, gpu.agent), 1);
  std::free(agents);
  rocm::ipc_detach(theirs);
  EXPECT_EQ(pointer_info_at(theirs).type, rocm::pointer_unknown);
}

}  // namespace
}  // namespace conformance
