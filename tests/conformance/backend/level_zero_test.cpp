// What the Level Zero back end assumes of the driver. The calls are made through its own declarations.
#include <sys/stat.h>

#include <algorithm>
#include <cstring>

#include "area.hpp"
#include "conformance/second_process.hpp"
#include "device/level_zero/loader.hpp"

namespace conformance {
namespace {

namespace ze = device::level_zero;

// Its memory is from the program's context, and all else from the back end's.
class LevelZero : public testing::Test {
 protected:
  static constexpr std::size_t kSize = 4096;

  void SetUp() override {
    const ze::QueueDescription queue{.header = {}, .group = gpu.copy_group};
    ze::list_create(context, gpu.handle, &queue, &list);
    const ze::EventPoolDescription two{.header = {}, .count = 2};
    ze::event_pool_create(context, &two, 1, &gpu.handle, &pool_);
    ze::EventDescription event;
    ze::event_create(pool_, &event, &gate);
    ++event.index;
    ze::event_create(pool_, &event, &done);
  }

  void TearDown() override {
    ze::list_destroy(list);
    for (void* event : {gate, done}) ze::event_destroy(event);
    ze::event_pool_destroy(pool_);
  }

  ze::AllocationProperties properties_at(std::uintptr_t address, void** device = nullptr) const {
    ze::AllocationProperties properties;
    ze::allocation_properties(context, address, &properties, device);
    return properties;
  }

  const Area on_device{Place::device, pattern(kSize)};
  const Area host{Place::pinned_by_program, Bytes(kSize)};
  ze::Gpu& gpu = *static_cast<ze::Gpu*>(on_device.allocation().context);
  void* const context = gpu.its_driver().context();
  void* list = nullptr;
  void* gate = nullptr;
  void* done = nullptr;

 private:
  void* pool_ = nullptr;
};

TEST(LevelZeroStart, AskingForDriversFailsAndDoesNotSpoilALaterStart) {
  in_fresh_process([] {
    std::uint32_t count = 0;
    EXPECT_EQ(driver::attempt("zeDriverGet", &count, nullptr), ze::uninitialized);
    EXPECT_GT(driver::device_count(), 0);
  });
}

// hwloc does that in MPI_Init.
TEST(LevelZeroStart, TheBackEndSpoilsNoStartThatFollowsThatOfTheManagementInterface) {
  if (driver::find("zesInit") == nullptr) GTEST_SKIP() << "this loader has no zesInit";
  in_fresh_process([] {
    driver::attempt("zesInit", 0U);
    const Area host(Place::pageable, 100);
    ASSERT_TRUE(device::driver_loaded());
    EXPECT_FALSE(device::locate(host.address()).on_gpu());
    const Area later(Place::device, pattern(100));
    copy_box(later.allocation(), {{host.address()}, {later.address()}, 100});
    EXPECT_EQ(host.read(), pattern(100));
  });
}

TEST_F(LevelZero, AnotherContextsMemoryHasATypeADeviceAndARange) {
  void* device = nullptr;
  EXPECT_EQ(properties_at(on_device.address() + kSize - 1, &device).type, ze::memory_device);
  EXPECT_EQ(device, gpu.its_driver().gpus.front()->handle);
  std::uintptr_t base = 0;
  std::size_t bytes = 0;
  ze::address_range(context, on_device.address() + kSize - 1, &base, &bytes);
  EXPECT_EQ(base, on_device.address());
  EXPECT_GE(bytes, kSize);

  EXPECT_EQ(properties_at(Area(Place::managed, kSize).address()).type, ze::memory_shared);
  EXPECT_EQ(properties_at(Area(Place::pageable, kSize).address()).type, ze::memory_unknown);
  EXPECT_LT(properties_at(host.address()).type, ze::memory_device);
}

TEST_F(LevelZero, ACopyWaitsForItsEventAndAResetEventServesAgain) {
  for (const std::size_t offset : {0, 3}) {
    host.write(Bytes(kSize));
    ze::copy_flat(list, host.address() + offset, on_device.address() + offset, kSize - offset, done, 1,
                  &gate);
    EXPECT_EQ(ze::event_query.try_call(done), ze::not_ready);
    EXPECT_TRUE(host.read() == Bytes(kSize));
    driver::call("zeEventHostSignal", gate);
    ze::event_wait(done, UINT64_MAX);
    EXPECT_EQ(ze::event_query.try_call(done), ze::success);
    EXPECT_EQ(std::memcmp(host.data() + offset, &pattern(kSize)[offset], kSize - offset), 0);
    for (void* event : {gate, done}) ze::event_reset(event);
  }
}

TEST_F(LevelZero, ARegionMayHaveAnyAddressAndPitchAndNoDepth) {
  const Bytes source = pattern(kSize);
  for (const std::uint32_t depth : {0, 2}) {
    const ze::Region region{.width = 5, .height = 3, .depth = depth};
    ze::copy_region(list, host.address() + 1, &region, 7, depth > 0 ? 21 : 0, on_device.address() + 2,
                    &region, 13, depth > 0 ? 65 : 0, done, 0, nullptr);
    ze::event_wait(done, UINT64_MAX);
    ze::event_reset(done);
    Bytes expected(kSize);
    for (std::size_t row = 0; row < (depth > 0 ? 6U : 3U); ++row)
      std::copy_n(&source[2 + row / 3 * 65 + row % 3 * 13], 5, &expected[1 + row * 7]);
    EXPECT_TRUE(host.read() == expected);
  }
}

TEST_F(LevelZero, AHandleBeginsWithADescriptorThatStaysOpenUntilTheMemoryIsFreed) {
  struct stat file {};
  ze::IpcHandle handle{};
  {
    const Area large(Place::device, 32 << 20);
    ze::ipc_export(context, large.address(), &handle);
    EXPECT_EQ(fstat(handle.words[0], &file), 0);
    ze::IpcHandle again{};
    ze::ipc_export(context, large.address(), &again);
    EXPECT_EQ(again.words[0], handle.words[0]);
  }
  struct stat later {};
  EXPECT_TRUE(fstat(handle.words[0], &later) != 0 || later.st_ino != file.st_ino);
  // Where a newer driver names the owner, an older one has the memory's type.
  EXPECT_TRUE(handle.words[4] == getpid() || handle.words[4] == 0) << handle.words[4];
}

TEST(LevelZeroDriver, SharesNothingIfItsIdsRepeat) {
  in_fresh_process([] {
    setenv("ZE_SIM_QUIRK", "repeats-ids", 1);
    if (!driver::simulated()) return;
    const Area area(Place::device, 32 << 20);
    EXPECT_TRUE(area.allocation().on_gpu());
    EXPECT_FALSE(backend().share(area.allocation()));
  });
}

TEST_F(LevelZero, EachGpuHasItsOwnUuidAndAnEngineThatCopies) {
  std::vector<std::uint64_t> ids;
  for (const ze::Gpu* each : gpu.its_driver().gpus) {
    EXPECT_EQ(std::ranges::count(ids, each->id), 0);
    ids.push_back(each->id);
    std::vector<ze::QueueGroupProperties> groups(each->copy_group + 1);
    auto count = static_cast<std::uint32_t>(groups.size());
    ze::queue_groups(each->handle, &count, groups.data());
    EXPECT_NE(groups.back().flags & ze::group_copies, 0);
  }
}

}  // namespace
}  // namespace conformance
