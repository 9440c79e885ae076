// The copies of a queue. Whole areas are compared, so a stray write shows.
#include <cstring>
#include <thread>

#include "area.hpp"

namespace conformance {
namespace {

// Its addresses are offsets into the two areas.
using Shape = device::Box;

std::size_t offset_of(const device::BoxEnd& end, std::size_t slice, std::size_t row) {
  return end.address + (slice * end.rows_per_slice + row) * end.row_pitch;
}

void expect_copied(const Area& to, const Area& from, const Shape& shape) {
  SCOPED_TRACE(testing::Message() << shape.slices << " x " << shape.rows << " x " << shape.width << " from +"
                                  << shape.from.address << ", pitch " << shape.from.row_pitch << ", to +"
                                  << shape.to.address << ", pitch " << shape.to.row_pitch);
  const Bytes source = from.read();
  Bytes expected = to.read();
  for (std::size_t slice = 0; slice < shape.slices; ++slice) {
    for (std::size_t row = 0; row < shape.rows; ++row) {
      std::memcpy(&expected.at(offset_of(shape.to, slice, row)),
                  &source.at(offset_of(shape.from, slice, row)), shape.width);
    }
  }
  device::Box box = shape;
  box.to.address += to.address();
  box.from.address += from.address();
  copy_box(from.allocation().on_gpu() ? from.allocation() : to.allocation(), box);
  EXPECT_TRUE(to.read() == expected);
  EXPECT_TRUE(from.read() == source);
}

// From device memory to each place, and back.
void expect_copied_everywhere(std::size_t size, std::initializer_list<Shape> shapes) {
  const Bytes first = pattern(size, 1);
  const Bytes second = pattern(size, 2);
  for (const Place place : {Place::pageable, Place::pinned_by_backend, Place::pinned_by_program,
                            Place::device, Place::managed, Place::second_device}) {
    if (place == Place::second_device &&
        (driver::device_count() < 2 || !backend().capabilities().reaches_other_devices))
      continue;
    SCOPED_TRACE(name_of(place));
    const Area on_device(Place::device, size);
    const Area other(place, size);
    for (const Shape& shape : shapes) {
      for (const auto& [to, from] : {std::pair(&other, &on_device), std::pair(&on_device, &other)}) {
        SCOPED_TRACE(to == &other ? "to there" : "from there");
        to->write(first);
        from->write(second);
        expect_copied(*to, *from, shape);
      }
    }
  }
}

TEST(Queue, CopiesAnyBytesFromAnyOffset) {
  expect_copied_everywhere(70'000, {{{0}, {0}, 1},
                                    {{0}, {0}, 70'000},
                                    {{1}, {2}, 3},
                                    {{4095}, {3}, 4098},
                                    {{69'999}, {69'999}, 1},
                                    {{7}, {64}, 65'537}});
}

// AMD's engine takes only bases and pitches that 4 divides.
TEST(Queue, CopiesRowsOfAnyPitch) {
  expect_copied_everywhere(20'000, {{{0, 64}, {0, 256}, 64, 50},
                                    {{8, 24}, {16, 8}, 8, 100},
                                    {{1, 16}, {3, 32}, 5, 40},
                                    {{3, 8}, {2, 8}, 8, 40},
                                    {{0, 7}, {0, 13}, 7, 33},
                                    {{5, 1}, {2, 3}, 1, 70},
                                    {{2, 6}, {6, 4098}, 6, 4},
                                    {{19'990, 4}, {19'000, 996}, 4, 2}});
}

TEST(Queue, CopiesSlicesOfAnyHeight) {
  expect_copied_everywhere(20'000, {{{0, 16, 4}, {0, 64, 10}, 16, 4, 5},
                                    {{4, 32, 7}, {8, 12, 3}, 12, 3, 6},
                                    {{1, 8, 5}, {2, 12, 4}, 5, 3, 3},
                                    {{3, 5, 3}, {1, 11, 7}, 5, 3, 4},
                                    {{0, 8, 1}, {0, 8, 9}, 8, 1, 7}});
}

// Engines count pitches in 16 or 19 bits, in units of the alignment that all of a copy's numbers share.
TEST(Queue, CopiesRowsThatLieFarApart) {
  constexpr std::size_t far = (1 << 19) + 4;
  const Area wide(Place::device, pattern(4 * far));
  const Area packed(Place::pinned_by_backend, pattern(100, 1));
  expect_copied(packed, wide, {{0, 4}, {1, far}, 3, 4});
  expect_copied(wide, packed, {{2, far, 2}, {0, 4, 2}, 3, 2, 2});
  expect_copied(wide, packed, {{2, far, 3}, {0, 4, 2}, 3, 1, 2});
  const Area other(Place::device, pattern(4 * far, 2));
  expect_copied(other, wide, {{0, far - 8}, {1, far}, far - 8, 3});
}

TEST(Queue, CopiesManagedMemoryThatEitherSideHasLastTouched) {
  const Area managed(Place::managed, pattern(10'000));
  if (!managed.allocation().on_gpu()) GTEST_SKIP() << "it is host memory to this back end";
  const Area host(Place::pinned_by_backend, 10'000);
  copy_box(managed.allocation(), {{host.address()}, {managed.address()}, 10'000});
  EXPECT_EQ(host.read(), pattern(10'000));
  managed.data()[5000] = std::byte{255};
  copy_box(managed.allocation(), {{host.address()}, {managed.address() + 5000}, 1});
  EXPECT_EQ(host.read(1), Bytes{255});
  host.write(pattern(10'000, 1));
  copy_box(managed.allocation(), {{managed.address()}, {host.address()}, 10'000});
  EXPECT_EQ(std::memcmp(managed.data(), host.data(), 10'000), 0);
}

// Each step reads what the one before wrote, and uploads, downloads and rows may each have their own engine.
TEST(Queue, RunsCopiesInOrderWithinACallAndAcrossCalls) {
  constexpr std::size_t size = 256 << 10;
  for (const Place host : {Place::pinned_by_backend, Place::pageable}) {
    for (const std::size_t at_once : {1, 5}) {
      const Area areas[] = {{host, pattern(size)}, {Place::device, size}, {Place::device, size},
                            {host, size},          {Place::device, size}, {host, size}};
      std::vector<device::Box> boxes;
      for (std::size_t i = 0; i + 1 < std::size(areas); ++i) {
        areas[i + 1].write(Bytes(size));
        const std::size_t width = i % 2 == 0 ? size : size / 16;
        boxes.push_back({{areas[i + 1].address(), width}, {areas[i].address(), width}, width, size / width});
      }
      const device::OwnedQueue queue = backend().queue_for(areas[1].allocation());
      for (std::size_t i = 0; i < boxes.size(); i += at_once) queue->copy({&boxes[i], at_once});
      queue->wait();
      EXPECT_TRUE(areas[5].read() == pattern(size)) << name_of(host) << ", " << at_once << " at once";
    }
  }
}

// More than a queue has signals or events for.
TEST(Queue, TheLastOfManyWritesStays) {
  constexpr std::size_t count = 1500;
  const Area source(Place::pinned_by_backend, pattern(count + 8));
  const Area target(Place::device, 8);
  std::vector<device::Box> boxes(count, {{target.address()}, {}, 8});
  for (std::size_t i = 0; i < count; ++i) boxes[i].from.address = source.address() + i;
  const device::OwnedQueue queue = backend().queue_for(target.allocation());
  queue->copy(boxes);
  queue->wait();
  EXPECT_EQ(std::memcmp(target.read().data(), source.data() + count - 1, 8), 0);
}

TEST(Queue, PollingAloneEndsACopy) {
  const Area source(Place::device, pattern(100'000));
  for (const Place place : {Place::pinned_by_backend, Place::pageable}) {
    const Area target(place, source.size());
    const device::Box box{{target.address()}, {source.address()}, source.size()};
    const device::OwnedQueue queue = backend().queue_for(source.allocation());
    EXPECT_TRUE(queue->poll());
    queue->copy({&box, 1});
    while (!queue->poll()) std::this_thread::yield();
    EXPECT_TRUE(target.read() == pattern(source.size()));
  }
}

// Its memory is about to be used for something else.
TEST(Queue, NoCopyOutlivesTheUseOfItsQueue) {
  const Area source(Place::device, pattern(100'000));
  const Area target(Place::pinned_by_backend, source.size());
  const device::Box box{{target.address()}, {source.address()}, source.size()};
  backend().queue_for(source.allocation())->copy({&box, 1});
  EXPECT_TRUE(target.read() == pattern(source.size()));
}

// More than a bounce buffer holds.
TEST(Queue, CopiesMuchPageableMemory) {
  constexpr std::size_t size = 1'200'000;
  const Area host(Place::pageable, pattern(size, 1));
  const Area on_device(Place::device, pattern(size, 2));
  expect_copied(on_device, host, {{1}, {2}, 700'001});
  expect_copied(host, on_device, {{0, 1000, 110}, {3, 1001, 101}, 999, 100, 7});
}

TEST(Queue, OneThreadFinishesWhatAnotherStarted) {
  const Area source(Place::device, pattern(1000));
  const Area target(Place::pinned_by_backend, 1000);
  const device::Box box{{target.address()}, {source.address()}, 1000};
  const device::OwnedQueue queue = backend().queue_for(source.allocation());
  std::thread([&] { queue->copy({&box, 1}); }).join();
  std::thread([&] { queue->wait(); }).join();
  EXPECT_EQ(target.read(), pattern(1000));
}

TEST(Queue, FollowsAMemsetThatHasReturnedBeforeItLanded) {
  if (!driver::has(driver::Capability::default_stream)) GTEST_SKIP() << "there is no default stream";
  const Area source(Place::device, pattern(100'000));
  const Area target(Place::pinned_by_backend, 100'000);
  const device::Box box{{target.address()}, {source.address()}, 100'000};
  // The first use of an allocation, and a later one.
  for (const unsigned char value : {1, 2}) {
    driver::runtime().start_memset(source.data(), value, source.size());
    const device::OwnedQueue queue = backend().queue_for(source.allocation());
    EXPECT_TRUE(queue->follow_earlier_writes(source.allocation()));
    queue->copy({&box, 1});
    queue->wait();
    EXPECT_TRUE(target.read() == Bytes(100'000, value));
  }
}

TEST(Queue, LeavesTheCurrentDeviceAsItWas) {
  if (driver::device_count() < 2) GTEST_SKIP() << "needs two GPUs";
  const Area source(Place::second_device, pattern(1000));
  const Area target(Place::pinned_by_backend, 1000);
  EXPECT_TRUE(backend().queue_for(source.allocation())->follow_earlier_writes(source.allocation()));
  copy_box(source.allocation(), {{target.address()}, {source.address()}, 1000});
  const device::Allocation allocation = source.allocation();
  backend().wait_for_device(&allocation);
  EXPECT_EQ(driver::runtime().current_device(), 0);
  EXPECT_EQ(target.read(), pattern(1000));
}

}  // namespace
}  // namespace conformance
