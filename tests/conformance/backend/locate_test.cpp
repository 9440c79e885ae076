// What a back end says of an address, and of the process.
#include <algorithm>
#include <cstring>
#include <set>
#include <thread>

#include "area.hpp"
#include "conformance/second_process.hpp"

namespace conformance {
namespace {

TEST(Locate, GivesTheWholeAllocationFromAnyByteOfIt) {
  for (const std::size_t size : {1, 1000, 4096, 3 << 20}) {
    SCOPED_TRACE(size);
    const Area area(Place::device, size);
    const device::Allocation found = area.allocation();
    EXPECT_EQ(found.backend, &backend());
    EXPECT_EQ(found.kind, device::MemoryKind::device);
    EXPECT_EQ(found.ordinal, 0);
    EXPECT_EQ(found.begin, area.address());
    EXPECT_GE(found.end, area.address() + size);
    for (const std::uintptr_t inner : {area.address() + size / 2, area.address() + size - 1}) {
      EXPECT_TRUE(device::locate(inner) == found);
      EXPECT_FALSE(backend().says_host(inner));
    }
  }
}

TEST(Locate, KeepsSmallNeighboursApart) {
  const Area first(Place::device, 100);
  const Area second(Place::device, 100);
  EXPECT_FALSE(first.allocation().holds(second.address()));
  EXPECT_FALSE(second.allocation().holds(first.address()));
}

TEST(Locate, CallsAllHostMemoryHost) {
  for (const Place place : {Place::pageable, Place::pinned_by_backend, Place::pinned_by_program}) {
    SCOPED_TRACE(name_of(place));
    const Area area(place, 10'000);
    for (const std::uintptr_t address : {area.address(), area.address() + 9999}) {
      EXPECT_FALSE(backend().locate(address).on_gpu());
      EXPECT_TRUE(backend().says_host(address) || place == Place::pinned_by_program);
    }
  }
}

// HSA and Intel's validation layer refuse the question. It is for MPI to judge such a buffer.
TEST(Locate, TheNullPointerIsOnNoGpu) {
  backend();
  EXPECT_FALSE(device::locate(0).on_gpu());
}

// HSA does not know AMD's, and the CPU can use it.
TEST(Locate, KnowsManagedMemoryOrLeavesItToTheCpu) {
  const Area area(Place::managed, pattern(10'000));
  if (vendor_under_test() == GpuVendor::amd && !area.allocation().on_gpu()) {
    EXPECT_EQ(std::memcmp(area.data(), pattern(10'000).data(), 10'000), 0);
    return;
  }
  EXPECT_EQ(area.allocation().kind, device::MemoryKind::managed);
  EXPECT_EQ(backend().locate(area.address() + 9999).begin, area.address());
  EXPECT_FALSE(backend().says_host(area.address()));
}

// Large ones, since a driver may keep small ones in a pool. Their memory, and so their IPC handle, then
// stays.
TEST(Locate, TellsAnAllocationFromEarlierOnesAtItsAddress) {
  std::set<std::uint64_t> ids;
  constexpr std::size_t rounds = 8;
  for (std::size_t round = 0; round < rounds; ++round) {
    device::Allocation found;
    {
      const Area area(Place::device, 32 << 20);
      found = area.allocation();
      EXPECT_EQ(area.allocation().id, found.id);
    }
    EXPECT_FALSE(forgets_freed_memory() && backend().locate(found.begin) == found);
    ids.insert(found.id);
  }
  EXPECT_EQ(ids.size(), rounds);
  EXPECT_FALSE(ids.contains(0));
}

TEST(Locate, TellsDevicesApart) {
  if (driver::device_count() < 2) GTEST_SKIP() << "needs two GPUs";
  const Area first(Place::device, 100);
  const Area second(Place::second_device, 100);
  EXPECT_EQ(second.allocation().ordinal, 1);
  EXPECT_NE(backend().gpu_of(first.allocation()), backend().gpu_of(second.allocation()));
  EXPECT_TRUE(backend().queue_for(second.allocation())->serves(second.allocation()));
  EXPECT_FALSE(backend().queue_for(first.allocation())->serves(second.allocation()));
}

TEST(Locate, AnswersAThreadThatHasNeverCalledTheRuntime) {
  const Area area(Place::device, 100);
  device::Allocation found;
  device::Backend& attached = backend();
  std::thread([&] { found = attached.locate(area.address()); }).join();
  EXPECT_TRUE(found == area.allocation());
}

TEST(Attach, StartsNothingAndNoticesALaterStart) {
  in_fresh_process([] {
    EXPECT_FALSE(device::driver_loaded());
    ASSERT_FALSE(driver::runtime().is_initialised());
    ASSERT_TRUE(device::driver_loaded());
    const Area host(Place::pageable, 100);
    EXPECT_FALSE(device::locate(host.address()).on_gpu());
    EXPECT_TRUE(device::is_on_host(host.address()));
    EXPECT_FALSE(device::current_device());
    const device::Backend& attached = *device::attached_backend(vendor_under_test());
    EXPECT_FALSE(attached.is_initialised());
    EXPECT_FALSE(device::process_has_context());
    EXPECT_STREQ(device::wait_for_device(nullptr), nullptr);
    EXPECT_EQ(attached.visible_devices(), "");
    EXPECT_FALSE(driver::runtime().is_initialised());

    const Area later(Place::device, 100);
    EXPECT_TRUE(device::locate(later.address()).on_gpu());
    EXPECT_TRUE(attached.is_initialised());
    EXPECT_EQ(std::ranges::count(attached.visible_devices(), '\n'), driver::device_count());
  });
}

TEST(Attach, TheProbeCanPlayTheProgram) {
  in_fresh_process([] {
    device::Backend& own =
        **std::ranges::find(device::backends(), vendor_under_test(), &device::Backend::vendor);
    ASSERT_STREQ(own.load_driver(), nullptr);
    const auto started = own.start_device(1);
    ASSERT_TRUE(started);
    EXPECT_EQ(started->ordinal, 1 % started->visible);
    EXPECT_NE(started->name, "");
    void* memory = own.allocate(device::MemoryKind::device, 1000);
    const auto address = reinterpret_cast<std::uintptr_t>(memory);
    const device::Allocation found = own.locate(address);
    EXPECT_EQ(found.ordinal, started->ordinal);
    Bytes back(1000);
    own.copy_and_wait(memory, pattern(1000).data(), 1000);
    own.copy_and_wait(back.data(), memory, 1000);
    EXPECT_EQ(back, pattern(1000));

    if (!driver::simulated() || !mpimedic::record::migrates_by_signal(own.vendor())) return;
    void* shared = own.allocate(device::MemoryKind::managed, 1000);
    own.copy_and_wait(shared, back.data(), 1000);
    EXPECT_EQ(device::cpu_can_read(reinterpret_cast<std::uintptr_t>(shared)), device::cpu_can_read(address));
    EXPECT_EQ(std::memcmp(shared, back.data(), 1000), 0);
  });
}

}  // namespace
}  // namespace conformance
