// Memory that two processes share, and spare buffers.
#include <sys/mman.h>

#include <filesystem>

#include "owner.hpp"

namespace conformance {
namespace {

// A back end that cannot learn how much is free grants no more.
constexpr std::size_t kSpare = 64 << 10;

class Share : public testing::Test {
 protected:
  static constexpr std::size_t kLarge = 4 << 20;
  static constexpr std::size_t kUsed = 1000;

  std::uintptr_t open(const device::SharedAllocation& shared) const {
    const std::uintptr_t address = backend().open_shared(shared, context);
    if (address == 0) throw std::runtime_error("the handle did not open");
    return address;
  }

  Bytes read(std::uintptr_t theirs) const {
    copy_box(ours.allocation(), {{ours.address()}, {theirs}, kUsed});
    return ours.read();
  }

  void write(std::uintptr_t theirs, unsigned seed) const {
    ours.write(pattern(kUsed, seed));
    copy_box(ours.allocation(), {{theirs}, {ours.address()}, kUsed});
  }

  Owner owner;
  const Area ours{Place::device, kUsed};
  const device::Context context = backend().context_of(ours.allocation()).value();
};

TEST_F(Share, EachProcessSeesWhatTheOtherHasWaitedFor) {
  for (const std::size_t size : {kUsed, kLarge}) {
    SCOPED_TRACE(size);
    const std::uintptr_t theirs = open(owner.share(size, kUsed, 1));
    EXPECT_EQ(read(theirs), pattern(kUsed, 1));
    write(theirs, 2);
    EXPECT_TRUE(owner.holds(kUsed, 2));
    owner.fill(kUsed, 3);
    EXPECT_EQ(read(theirs), pattern(kUsed, 3));
    backend().close_shared(theirs, context);
    EXPECT_TRUE(owner.holds(kUsed, 3));
  }
}

TEST_F(Share, AMappingServesRowsAndHostMemory) {
  const std::uintptr_t theirs = open(owner.share(kLarge, kUsed, 1));
  for (const Place place : {Place::pageable, Place::pinned_by_backend}) {
    const Area host(place, kUsed);
    copy_box(ours.allocation(), {{host.address(), 100}, {theirs, 100}, 100, kUsed / 100});
    EXPECT_EQ(host.read(), pattern(kUsed, 1));
    host.write(pattern(kUsed, 2));
    copy_box(ours.allocation(), {{theirs, 125}, {host.address(), 125}, 125, kUsed / 125});
    EXPECT_TRUE(owner.holds(kUsed, 2));
    owner.fill(kUsed, 1);
  }
  backend().close_shared(theirs, context);
}

TEST_F(Share, AnotherDeviceCanUseTheMapping) {
  if (driver::device_count() < 2) GTEST_SKIP() << "needs two GPUs";
  const Area second(Place::second_device, pattern(kUsed, 2));
  const device::Context its = backend().context_of(second.allocation()).value();
  const std::uintptr_t theirs = backend().open_shared(owner.share(kLarge, kUsed, 1), its);
  if (theirs == 0 && !driver::simulated()) GTEST_SKIP() << "these GPUs are no peers";
  ASSERT_NE(theirs, 0);
  copy_box(second.allocation(), {{theirs}, {second.address()}, kUsed});
  EXPECT_TRUE(owner.holds(kUsed, 2));
  backend().close_shared(theirs, its);
}

// Where handles are descriptors or addresses, the later one has the same number.
TEST_F(Share, ALaterAllocationIsNotTakenForAFreedOne) {
  const std::uintptr_t stale = open(owner.share(kLarge, kUsed, 1));
  const device::SharedAllocation later = owner.share(kLarge, kUsed, 2);
  backend().close_shared(stale, context);
  const std::uintptr_t theirs = open(later);
  EXPECT_EQ(read(theirs), pattern(kUsed, 2));
  backend().close_shared(theirs, context);
}

TEST_F(Share, TwoOwnersWithLikeHandlesAreKeptApart) {
  const Owner other;
  ASSERT_TRUE(backend().share(ours.allocation()));
  const std::uintptr_t first = open(owner.share(kLarge, kUsed, 1));
  const std::uintptr_t second = open(other.share(kLarge, kUsed, 2));
  EXPECT_EQ(read(first), pattern(kUsed, 1));
  EXPECT_EQ(read(second), pattern(kUsed, 2));
  for (const std::uintptr_t theirs : {first, second}) backend().close_shared(theirs, context);
}

TEST_F(Share, OpeningAndClosingLeavesNoDescriptor) {
  const auto descriptors = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  };
  const device::SharedAllocation shared = owner.share(kLarge, kUsed, 1);
  backend().close_shared(open(shared), context);
  const auto before = descriptors();
  for (int round = 0; round < 5; ++round) backend().close_shared(open(shared), context);
  EXPECT_EQ(descriptors(), before);
}

// ROCm may try to reach the owner for 10 s.
TEST_F(Share, TheHandleOfADeadProcessIsRefusedAndCopiesGoOn) {
  const device::SharedAllocation orphaned = owner.share(kLarge, 0, 0);
  owner.kill();
  EXPECT_EQ(backend().open_shared(orphaned, context), 0);
  const Area other(Place::device, pattern(kUsed));
  EXPECT_EQ(read(other.address()), pattern(kUsed));
}

TEST_F(Share, AGpuHasOneNumberInAllProcesses) {
  EXPECT_NE(backend().gpu_of(ours.allocation()), 0);
  EXPECT_EQ(owner.gpu(), backend().gpu_of(ours.allocation()));
}

TEST_F(Share, ASpareBufferCanBeShared) {
  const std::uintptr_t theirs = open(owner.share_spare(kSpare));
  write(theirs, 1);
  EXPECT_TRUE(owner.holds(kUsed, 1));
  backend().close_shared(theirs, context);
}

TEST_F(Share, TheBackEndPassesItsOwnTests) {
  if (!backend().capabilities().needs_self_test) GTEST_SKIP() << "it has none";
  EXPECT_STREQ(device::self_test_fault(ours.allocation()), nullptr);
  EXPECT_TRUE(device::can_open_memory_like(owner.sample(), ours.allocation(), context));
}

TEST_F(Share, ManagedMemoryIsRefused) {
  const Area managed(Place::managed, kUsed);
  if (!managed.allocation().on_gpu()) GTEST_SKIP() << "it is host memory to this back end";
  EXPECT_FALSE(backend().share(managed.allocation()));
}

TEST(Spare, LiesOnTheDeviceOfItsNeighbourUntilItIsFreed) {
  const Area near(driver::device_count() > 1 ? Place::second_device : Place::device, pattern(1000));
  const device::Allocation spare = backend().allocate_spare(kSpare, near.allocation()).value();
  EXPECT_EQ(spare.kind, device::MemoryKind::device);
  EXPECT_EQ(spare.ordinal, near.allocation().ordinal);
  EXPECT_GE(spare.end - spare.begin, kSpare);
  EXPECT_TRUE(backend().locate(spare.end - 1) == spare);
  const Area host(Place::pinned_by_backend, 1000);
  copy_box(spare, {{spare.end - 1000}, {near.address()}, 1000});
  copy_box(spare, {{host.address()}, {spare.end - 1000}, 1000});
  EXPECT_EQ(host.read(), pattern(1000));
  backend().free_spare(spare);
  EXPECT_FALSE(forgets_freed_memory() && backend().locate(spare.begin) == spare);
}

TEST(Spare, LeavesMostOfTheDeviceToTheProgram) {
  const Area near(Place::device, 1000);
  // Level Zero does not tell what is free.
  std::size_t free = std::size_t{1} << 30;
  std::size_t total = 0;
  if (vendor_under_test() != GpuVendor::intel)
    driver::call(vendor_under_test() == GpuVendor::amd ? "hipMemGetInfo" : "cuMemGetInfo_v2", &free, &total);
  EXPECT_FALSE(backend().allocate_spare(free / 2, near.allocation()));
}

TEST(Pin, SharedPagesStayShared) {
  constexpr std::size_t size = 64 << 10;
  const Area source(Place::device, pattern(size));
  const int file = memfd_create("conformance", MFD_CLOEXEC);
  ASSERT_EQ(ftruncate(file, size), 0);
  void* pinned = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  void* other = mmap(nullptr, size, PROT_READ, MAP_SHARED, file, 0);
  close(file);
  EXPECT_TRUE(backend().pin(pinned, size, source.allocation()));
  copy_box(source.allocation(), {{reinterpret_cast<std::uintptr_t>(pinned)}, {source.address()}, size});
  EXPECT_EQ(std::memcmp(other, pattern(size).data(), size), 0);
  EXPECT_TRUE(backend().unpin(pinned));
  for (void* pages : {pinned, other}) munmap(pages, size);
}

}  // namespace
}  // namespace conformance
