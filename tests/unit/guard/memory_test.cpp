// The parts of the guard that move and hold memory, on the simulated driver and without MPI.
#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <span>
#include <thread>

#include "device/deferred.hpp"
#include "device/host_memory.hpp"
#include "guard/process/failure.hpp"
#include "guard/staging/host_pool.hpp"
#include "guard/staging/transfer.hpp"
#include "guard/windows/region.hpp"
#include "mpi/support/driver.hpp"
#include "unit/guard/random_layout.hpp"

namespace mpimedic::guard {
namespace {

namespace driver = test::driver;
using Bytes = std::vector<std::byte>;

class OnDevice {
 public:
  explicit OnDevice(const Bytes& contents) : size_(contents.size()) {
    driver::start();
    EXPECT_TRUE(device::driver_loaded());
    driver::call("cuMemAlloc_v2", &memory_, size_);
    write(contents);
  }
  OnDevice(const OnDevice&) = delete;
  OnDevice& operator=(const OnDevice&) = delete;
  ~OnDevice() { driver::call("cuMemFree_v2", memory_); }

  std::uintptr_t address() const { return reinterpret_cast<std::uintptr_t>(memory_); }
  device::Allocation allocation() const { return device::locate(address()); }
  void write(const Bytes& contents) { driver::copy(memory_, contents.data(), size_, 0); }
  Bytes read() const {
    Bytes contents(size_);
    driver::copy(contents.data(), memory_, size_, 0);
    return contents;
  }

 private:
  void* memory_ = nullptr;
  std::size_t size_;
};

Bytes random_bytes(std::mt19937& random, std::size_t size) {
  Bytes bytes(size);
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(random());
  return bytes;
}

void transfer_all(Direction direction, std::uintptr_t program, Bytes& staged, const Layout& layout) {
  Transfer transfer(direction);
  for (const Run& run : layout.runs()) transfer.add(program, staged.data(), run);
  transfer.finish();
}

TEST(Transfer, MovesExactlyTheBytesOfRandomLayouts) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    std::mt19937 random(seed);
    const ModelledLayout model = random_layout(random, static_cast<int>(seed % 5));
    const auto [lowest, highest] = std::ranges::minmax(model.offsets);
    const Bytes contents = random_bytes(random, highest - lowest + 1);
    OnDevice memory(contents);

    Bytes staged(model.offsets.size());
    transfer_all(Direction::to_staging, memory.address() - lowest, staged, model.layout);
    Bytes scattered(contents.size());
    for (std::size_t i = 0; i < staged.size(); ++i) {
      const std::size_t at = model.offsets[i] - lowest;
      ASSERT_EQ(staged[i], contents[at]) << "seed " << seed;
      scattered[at] = contents[at];
    }

    memory.write(Bytes(contents.size()));
    transfer_all(Direction::to_program, memory.address() - lowest, staged, model.layout);
    ASSERT_EQ(memory.read(), scattered) << "seed " << seed;
  }
}

TEST(Transfer, RefusesToRunPastAnAllocation) {
  const OnDevice memory(Bytes(100));
  Bytes staged(101);
  const auto failure = attempt(
      [&] { transfer_all(Direction::to_staging, memory.address(), staged, Layout::contiguous(101)); });
  ASSERT_TRUE(failure);
  EXPECT_STREQ(failure->text.data(),
               "the buffer ends 1 bytes past its allocation of 100 bytes of device memory");
}

TEST(Transfer, SeesACopyThatAnotherDeviceHasNotMadeYet) {
  std::mt19937 random(1);
  const Bytes contents = random_bytes(random, 1000);
  const OnDevice source(contents);
  void* target = nullptr;
  {
    const driver::OnDevice other(1);
    driver::call("cuMemAlloc_v2", &target, contents.size());
  }
  driver::call("cuMemcpy", target, source.address(), contents.size());
  Bytes staged(contents.size());
  transfer_all(Direction::to_staging, reinterpret_cast<std::uintptr_t>(target), staged,
               Layout::contiguous(1000));
  EXPECT_EQ(staged, contents);
}

TEST(Transfer, StaysInFlightWithoutItsThreadAndEndsByPolling) {
  std::mt19937 random(1);
  const Bytes contents = random_bytes(random, 1000);
  const OnDevice memory(contents);
  Bytes staged(contents.size());
  Transfer transfer(Direction::to_staging);
  std::thread([&] {
    transfer.add(memory.address(), staged.data(), {0, 0, std::ssize(staged)});
    transfer.start();
    EXPECT_EQ(driver::current_context(), nullptr);
  }).join();
  EXPECT_NE(staged, contents) << "the simulator copies only when asked";
  const std::uint64_t waits = driver::counters().waits;
  while (!transfer.poll()) std::this_thread::yield();
  EXPECT_EQ(staged, contents);
  EXPECT_EQ(driver::counters().waits, waits);
}

TEST(HostPool, MakesRoomOnAnotherThreadAndPinsOnceThereIs) {
  const OnDevice memory(Bytes(1));
  HostPool pool(1 << 20);
  pool.take(1 << 20, memory.allocation());
  const CudaSimCounters before = driver::counters();
  const std::uint64_t device_waits = driver::device_waits_of_this_thread();
  pool.take(1 << 19, memory.allocation());
  EXPECT_EQ(driver::counters().pinnings, before.pinnings);
  device::wait_for_deferred();
  pool.take(1 << 19, memory.allocation());
  EXPECT_EQ(driver::counters().pinned_bytes, before.pinned_bytes - (1 << 19));
  EXPECT_EQ(driver::device_waits_of_this_thread(), device_waits);
  pool.trim();
}

TEST(HostPool, ReusesPinnedBlocks) {
  const OnDevice memory(Bytes(1));
  HostPool pool(1 << 20);
  const std::uint64_t before = driver::counters().pinnings;
  for (int i = 0; i < 100; ++i) pool.take(100'000 + i, memory.allocation());
  EXPECT_EQ(driver::counters().pinnings - before, 1U);
  pool.trim();
}

TEST(HostPool, ABlockEndsInAPageThatCannotBeTouched) {
  HostPool pool(0);
  const HostBlock block = pool.take_pageable(getpagesize());
  const std::uintptr_t end = reinterpret_cast<std::uintptr_t>(block.data()) + getpagesize();
  EXPECT_TRUE(device::cpu_can_read(end - 1));
  EXPECT_FALSE(device::cpu_can_read(end));
}

TEST(HostPool, RefusesMoreThanThereIs) {
  HostPool pool(0);
  const auto failure = attempt([&] { pool.take_pageable(std::size_t{1} << 58); });
  ASSERT_TRUE(failure);
  EXPECT_EQ(failure->reason, Reason::no_memory);
}

TEST(HostPool, ThreadsGetTheirOwnBlocksAndStayWithinTheLimit) {
  constexpr std::size_t limit = 256 << 10;
  const OnDevice memory(Bytes(1));
  const std::uint64_t pinned_before = driver::counters().pinned_bytes;
  HostPool pool(limit);
  const auto work = [&](int id) {
    std::mt19937 random(id);
    for (int round = 0; round < 200; ++round) {
      const Bytes mine(1 + random() % 150'000, static_cast<std::byte>(id));
      const HostBlock block = pool.take(mine.size(), memory.allocation());
      std::memcpy(block.data(), mine.data(), mine.size());
      device::start_deferred();
      std::this_thread::yield();
      ASSERT_EQ(std::memcmp(block.data(), mine.data(), mine.size()), 0);
      ASSERT_LE(driver::counters().pinned_bytes - pinned_before, limit);
    }
  };
  std::vector<std::thread> threads;
  for (int id = 1; id <= 4; ++id) threads.emplace_back(work, id);
  for (std::thread& thread : threads) thread.join();
  pool.trim();
  EXPECT_EQ(driver::counters().pinned_bytes, pinned_before);
}

Region region_on(const OnDevice& memory, std::int64_t size, std::int64_t displacement_unit) {
  const auto base = static_cast<std::int64_t>(memory.address());
  return {{base, base + size}, Region::Place::anywhere, displacement_unit};
}

void expect_merges(std::int64_t displacement_unit) {
  std::mt19937 random(1);
  Bytes expected = random_bytes(random, 5000);
  OnDevice window(expected);
  const Region shadow = region_on(window, std::ssize(expected), displacement_unit);
  for (int epoch = 0; epoch < 20; ++epoch) {
    Bytes stored = expected;
    for (std::size_t at = 0; at < expected.size(); ++at) {
      // Few values, so that writes often restore an earlier one.
      const auto value = static_cast<std::byte>(random() % 3);
      const unsigned writer = random() % 3;
      if (writer == 1) expected[at] = stored[at] = value;
      if (writer == 2) expected[at] = shadow.exposed()[at] = value;
    }
    window.write(stored);
    if (epoch % 2 == 0) shadow.refresh(shadow.addresses());
    shadow.publish(shadow.addresses());
    shadow.refresh(shadow.addresses());
    ASSERT_EQ(window.read(), expected) << "epoch " << epoch;
    ASSERT_TRUE(std::equal(expected.begin(), expected.end(), shadow.exposed())) << "epoch " << epoch;
  }
}

TEST(Shadow, MergesStoresAndRemoteWritesToNeighbouringBytes) {
  expect_merges(1);
  expect_merges(8);
}

TEST(Shadow, NewDoublesOverOldOnesTakeFewCopies) {
  std::mt19937 random(1);
  const auto random_doubles = [&] {
    std::vector<double> values(100'000);
    for (double& value : values) value = std::uniform_real_distribution()(random);
    const auto bytes = std::as_bytes(std::span(values));
    return Bytes(bytes.begin(), bytes.end());
  };
  const OnDevice window(random_doubles());
  const Bytes written = random_doubles();
  const Region shadow = region_on(window, std::ssize(written), sizeof(double));
  std::ranges::copy(written, shadow.exposed());
  const std::uint64_t before = driver::counters().copies;
  shadow.refresh(shadow.addresses());
  EXPECT_EQ(driver::counters().copies - before, 2U);
  EXPECT_EQ(window.read(), written);
}

// With managed memory, the driver does read what the CPU has stored.
TEST(Region, ItsProbeNoticesADriverThatReadsHostPages) {
  const OnDevice context(Bytes(1));
  std::byte* managed = nullptr;
  driver::call("cuMemAllocManaged", &managed, std::size_t{1}, 1U);
  EXPECT_FALSE(driver_ignores_host_pages(reinterpret_cast<std::uintptr_t>(managed), {*managed}));
  driver::call("cuMemFree_v2", managed);
}

TEST(Region, RandomOnesShowTheirBytesAndLeaveNoPageBehind) {
  const std::int64_t page = getpagesize();
  constexpr int pages = 12;
  std::mt19937 random(1);
  Bytes stored = random_bytes(random, pages * page);
  stored.resize(2 << 20);
  OnDevice memory(stored);
  const auto base = static_cast<std::int64_t>(memory.address());
  std::array<std::optional<Region>, 5> regions;
  for (int step = 0; step < 400; ++step) {
    std::optional<Region>& changed = regions[random() % regions.size()];
    if (changed) {
      changed->refresh(changed->addresses());
      changed.reset();
    } else {
      const auto begin = base + static_cast<std::int64_t>(random() % (8 * page));
      const auto size = 1 + static_cast<std::int64_t>(random() % (step % 2 == 0 ? 99 : 3 * page));
      changed.emplace(Interval{begin, begin + size},
                      random() % 2 == 0 ? Region::Place::anywhere : Region::Place::at_the_window);
      // A peer's write shows in the others with no merge.
      const auto at = static_cast<std::int64_t>(random() % size);
      changed->exposed()[at] = stored[begin - base + at] = static_cast<std::byte>(step);
    }
    for (const std::optional<Region>& region : regions) {
      if (!region) continue;
      const auto [begin, end] = region->addresses();
      ASSERT_EQ(std::memcmp(region->exposed(), &stored[begin - base], end - begin), 0) << step;
    }
  }
  for (std::optional<Region>& region : regions) {
    if (region) region->refresh(region->addresses());
    region.reset();
  }
  for (int i = 0; i < pages; ++i) EXPECT_FALSE(device::cpu_can_read(base + i * page)) << i;
  EXPECT_TRUE(memory.read() == stored);
}

}  // namespace
}  // namespace mpimedic::guard
