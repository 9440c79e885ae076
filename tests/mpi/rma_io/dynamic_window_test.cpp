// GPU memory that is attached to a dynamic window, where origins name it by its address.
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <deque>
#include <memory>
#include <thread>

#include "mpi/rma_io/window.hpp"
#include "mpi/support/harness.hpp"

namespace mpimedic::test {
namespace {

// Different for each rank and each `serial`.
Bytes news_of(int owner, int serial = 0, int size = few) { return data_bytes(size, 10 * serial + owner); }

// Memory that is attached for a scope, and its counterpart on the next rank.
class Region {
 public:
  Region(MPI_Win window, void* base, int size = few) : window_(window), base_(base) {
    EXPECT_EQ(MPI_Win_attach(window, base, size), MPI_SUCCESS);
    const MPI_Aint own = address_of(base);
    MPI_Sendrecv(&own, 1, MPI_AINT, previous_rank(), 0, &remote_, 1, MPI_AINT, next_rank(), 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
  }
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;
  ~Region() {
    if (base_ != nullptr) MPI_Win_detach(window_, base_);
  }

  // It then stays attached until the window is freed.
  void abandon() { base_ = nullptr; }

  void put(const Bytes& bytes, MPI_Aint place = 0) const {
    const int size = static_cast<int>(bytes.size());
    MPI_Put(bytes.data(), size, MPI_BYTE, next_rank(), remote_ + place, size, MPI_BYTE, window_);
  }
  void get(void* result, MPI_Aint place = 0) const {
    MPI_Get(result, few, MPI_BYTE, next_rank(), remote_ + place, few, MPI_BYTE, window_);
  }
  MPI_Aint remote() const { return remote_; }

  // Each of these is a whole epoch.
  void write_next(const Bytes& bytes, MPI_Aint place = 0, Sync sync = Sync::fence) const {
    run_epoch(sync, window_, [&] { put(bytes, place); });
  }
  Bytes read_next(MPI_Aint place = 0, Sync sync = Sync::fence) const {
    Bytes result(few);
    run_epoch(sync, window_, [&] { get(result.data(), place); });
    return result;
  }

 private:
  MPI_Win window_;
  void* base_;
  MPI_Aint remote_ = 0;
};

Bytes bytes_at(const Buffer& buffer, std::ptrdiff_t offset = 0) {
  const Bytes image = buffer.image();
  return {image.begin() + buffer.origin() + offset, image.begin() + buffer.origin() + offset + few};
}

// What the CPU can do with device memory that is not attached.
bool is_as_the_driver_made_it(const Buffer& buffer) {
  return cpu_reads(buffer.data()) == cpu_reads_device_memory();
}

TEST(DynamicWindow, ServesEveryKindOfMemoryAndOfEpoch) {
  for (const Memory memory : {Memory::device, Memory::pool, Memory::managed, Memory::pinned}) {
    if (memory == Memory::managed && managed_memory_moves_by_signal()) continue;
    for (const Sync sync : {Sync::fence, Sync::wait, Sync::unlock, Sync::flush_all}) {
      SCOPED_TRACE(std::string(name_of(memory)) + ", " + name_of(sync));
      const Window window = Window::dynamic();
      Buffer buffer(memory, few, driver::device_count() - 1);
      const Region region(window, buffer.data());
      for (int round = 0; round < 2; ++round) {
        region.write_next(news_of(next_rank()), 0, sync);
        EXPECT_TRUE(holds(buffer, news_of(rank())));
        buffer.write(news_of(rank(), 1));
        EXPECT_EQ(region.read_next(0, sync), news_of(next_rank(), 1));
      }
    }
  }
}

TEST(DynamicWindow, ServesManyMegabytes) {
  constexpr int size = (5 << 20) + 3;
  constexpr int place = (4 << 20) - 5;
  const Window window = Window::dynamic(Window::no_locks);
  const Buffer buffer(Memory::device, size);
  Region(window, buffer.data(), size).write_next(news_of(next_rank(), 0, many), place);
  EXPECT_TRUE(holds(buffer, news_of(rank(), 0, many), place));
  EXPECT_TRUE(is_as_the_driver_made_it(buffer));
}

TEST(DynamicWindow, RegionsOnOnePageComeAndGoSeparately) {
  constexpr int distance = 64;
  const Window window = Window::dynamic();
  const Buffer buffer(Memory::device, std::size_t{3} * distance);
  std::array<std::unique_ptr<Region>, 3> regions;
  for (int i = 0; i < 3; ++i)
    regions[i] = std::make_unique<Region>(window, buffer.at(std::ptrdiff_t{i} * distance));
  int serial = 0;
  for (const int leaving : {1, 0, 2}) {
    for (int i = 0; i < 3; ++i) {
      if (!regions[i]) continue;
      regions[i]->write_next(news_of(next_rank(), ++serial));
      EXPECT_EQ(bytes_at(buffer, std::ptrdiff_t{i} * distance), news_of(rank(), serial));
    }
    regions[leaving].reset();
  }
  EXPECT_EQ(buffer.needless_write(), "");
  EXPECT_TRUE(is_as_the_driver_made_it(buffer));
}

TEST(DynamicWindow, SharesMemoryWithAnotherWindow) {
  const Window first = Window::dynamic(Window::no_locks);
  const Window second = Window::dynamic(Window::no_locks);
  Buffer buffer(Memory::device, std::size_t{3} * few);
  auto middle = std::make_unique<Region>(first, buffer.at(few));
  buffer.write(news_of(rank()), few);
  const Region whole(second, buffer.data(), 3 * few);
  EXPECT_EQ(whole.read_next(few), news_of(next_rank()));

  // The second window never saw the write that this store takes back.
  middle->write_next(news_of(rank(), 1));
  buffer.write(news_of(rank()), few);
  EXPECT_EQ(whole.read_next(few), news_of(next_rank()));
  EXPECT_EQ(bytes_at(buffer, few), news_of(rank()));

  middle.reset();
  whole.write_next(news_of(next_rank(), 2, 3 * few));
  EXPECT_TRUE(holds(buffer, news_of(rank(), 2, 3 * few)));
}

TEST(DynamicWindow, AttachesAndDetachesWithinAnEpoch) {
  const Window window = Window::dynamic();
  Buffer buffer(Memory::device, few);
  buffer.write(news_of(rank()));
  MPI_Win_lock_all(0, window);
  {
    const Region region(window, buffer.data());
    Bytes found(few);
    region.get(found.data());
    MPI_Win_flush_all(window);
    EXPECT_EQ(found, news_of(next_rank()));
    region.put(news_of(next_rank(), 1));
    MPI_Win_flush_all(window);
    MPI_Barrier(MPI_COMM_WORLD);
  }
  EXPECT_TRUE(holds(buffer, news_of(rank(), 1)));
  MPI_Win_unlock_all(window);
}

// A store to the host pages stands in for a peer that has announced its write outside MPI.
TEST(DynamicWindow, DetachDeliversWhatNoOtherCallHas) {
  const Window window = Window::dynamic();
  const Buffer buffer(Memory::device, few);
  MPI_Win_attach(window, buffer.data(), few);
  std::ranges::copy(news_of(rank()), static_cast<unsigned char*>(buffer.data()));
  MPI_Win_detach(window, buffer.data());
  EXPECT_TRUE(holds(buffer, news_of(rank())));
}

TEST(DynamicWindow, AGetIntoItOutlivesTheDetach) {
  const Window window = Window::dynamic(Window::no_locks);
  Bytes source = news_of(rank());
  const Region on_host(window, source.data());
  const Buffer result(Memory::device, few);
  run_epoch(Sync::fence, window, [&] {
    const Region briefly(window, result.data());
    on_host.get(result.data());
  });
  EXPECT_TRUE(holds(result, news_of(next_rank())));
  EXPECT_TRUE(is_as_the_driver_made_it(result));
}

TEST(DynamicWindow, APeerReadsTheResultOfAGetIntoIt) {
  const Window window = Window::dynamic();
  Buffer buffer(Memory::device, std::size_t{2} * few);
  buffer.write(news_of(rank()));
  const Region region(window, buffer.data(), 2 * few);
  Bytes passed_on(few);
  MPI_Win_fence(0, window);
  region.get(buffer.at(few));
  MPI_Win_fence(0, window);
  region.get(passed_on.data(), few);
  EXPECT_EQ(bytes_at(buffer, few), news_of(next_rank()));
  MPI_Win_fence(0, window);
  EXPECT_EQ(passed_on, news_of((rank() + 2) % ranks()));
}

TEST(DynamicWindow, CountsEveryAtomicIncrement) {
  constexpr int increments = 10;
  const Window window = Window::dynamic();
  Buffer counter(Memory::device, 1);
  counter.write({0});
  const Region region(window, counter.data(), 1);
  MPI_Win_lock_all(0, window);
  for (unsigned char i = 0, one = 1, ticket = 0; i < increments; ++i) {
    MPI_Fetch_and_op(&one, &ticket, MPI_UNSIGNED_CHAR, next_rank(), region.remote(), MPI_SUM, window);
    MPI_Win_flush(next_rank(), window);
    EXPECT_EQ(ticket, i);
  }
  MPI_Win_unlock_all(window);
  MPI_Barrier(MPI_COMM_WORLD);
  EXPECT_TRUE(holds(counter, {increments}));
}

// The host pages hold neither the latest store nor any of the neighbour's bytes.
TEST(DynamicWindow, OtherCallsStillUseTheGpu) {
  const Window window = Window::dynamic(Window::no_locks);
  Buffer buffer(Memory::device, std::size_t{2} * few);
  const Region region(window, buffer.data());
  for (const int attached_part : {0, 1}) {
    const std::ptrdiff_t out = attached_part == 0 ? 0 : few;
    buffer.write(news_of(rank(), attached_part), out);
    MPI_Sendrecv(buffer.at(out), few, MPI_BYTE, next_rank(), 0, buffer.at(few - out), few, MPI_BYTE,
                 previous_rank(), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    EXPECT_EQ(bytes_at(buffer, few - out), news_of(previous_rank(), attached_part));
  }
}

TEST(DynamicWindow, ABrokenDriverDoesNotMakeItHostMemory) {
  NEEDS_SIMULATOR();
  SKIP_UNLESS(!cpu_reads_device_memory(), "needs a region with a shadow");
  const Window window = Window::dynamic(Window::no_locks);
  const Buffer buffer(Memory::device, few);
  const Region region(window, buffer.data());
  const Communicator comm = Communicator::duplicate(MPI_COMM_SELF);
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  const driver::InjectedFailure failure(driver::Role::any, 0);
  EXPECT_EQ(error_class(MPI_Allgather(buffer.data(), few, MPI_BYTE, Bytes(few).data(), few, MPI_BYTE, comm)),
            MPI_ERR_OTHER);
}

TEST(DynamicWindow, FreeingItDeliversAndDetaches) {
  const Buffer buffer(Memory::device, few);
  {
    const Window window = Window::dynamic();
    Region region(window, buffer.data());
    region.abandon();
    with_lock(next_rank(), window, [&] { region.put(news_of(next_rank())); });
  }
  EXPECT_TRUE(holds(buffer, news_of(rank())));
  EXPECT_TRUE(is_as_the_driver_made_it(buffer));
}

TEST(DynamicWindow, ARegionOfNoBytesChangesNothing) {
  NEEDS_GPU();
  const Window window = Window::dynamic();
  MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
  const Buffer buffer(Memory::device, few);
  EXPECT_EQ(MPI_Win_attach(window, buffer.data(), 0), MPI_SUCCESS);
  EXPECT_TRUE(is_as_the_driver_made_it(buffer));
  MPI_Win_detach(window, buffer.data());
}

// The driver unmaps a large allocation, and keeps the page of a small one that has a neighbour.
TEST(DynamicWindow, MemoryMayBeFreedAndReusedBeforeItIsDetached) {
  NEEDS_GPU();
  for (const int size : {few, 3 << 20}) {
    const Buffer neighbour(Memory::device, few);
    const Window first = Window::dynamic();
    const Window second = Window::dynamic();
    auto buffer = std::make_unique<Buffer>(Memory::device, size);
    auto stale = std::make_unique<Region>(first, buffer->data());
    stale->write_next(news_of(rank()));
    buffer.reset();
    buffer = std::make_unique<Buffer>(Memory::device, size);
    MPI_Barrier(MPI_COMM_WORLD);
    {
      const Region fresh(second, buffer->data());
      stale.reset();
      EXPECT_TRUE(is_untouched(*buffer));
      fresh.write_next(news_of(next_rank(), 1));
      EXPECT_TRUE(holds(*buffer, news_of(rank(), 1)));
    }
    EXPECT_TRUE(is_as_the_driver_made_it(*buffer));
  }
}

void* page_of(const Buffer& buffer) { return buffer.at(-(address_of(buffer.data()) % getpagesize())); }

TEST(DynamicWindow, DetachLeavesAloneWhatHasTakenTheAddressesOfFreedMemory) {
  NEEDS_SIMULATOR();
  const Window window = Window::dynamic();
  auto buffer = std::make_unique<Buffer>(Memory::device, 3 << 20);
  void* base = buffer->data();
  void* page = page_of(*buffer);
  MPI_Win_attach(window, base, few);
  buffer.reset();
  ASSERT_EQ(mmap(page, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0),
            page);
  *static_cast<char*>(base) = 'x';
  MPI_Win_detach(window, base);
  EXPECT_EQ(*static_cast<char*>(base), 'x');
  munmap(page, 1);
}

void expect_refusal(const Buffer& buffer, const char* reason) {
  const Window window = Window::dynamic();
  MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
  testing::internal::CaptureStderr();
  const int result = MPI_Win_attach(window, buffer.data(), 1 << 20);
  const std::string said = testing::internal::GetCapturedStderr();
  EXPECT_EQ(error_class(result), MPI_ERR_UNSUPPORTED_OPERATION);
  for (const char* words : {"MPI_Win_attach", "device memory", reason})
    EXPECT_NE(said.find(words), said.npos) << said;
}

TEST(DynamicWindow, IsRefusedByNameWhereTheDriverUsesTheAddresses) {
  NEEDS_SIMULATOR();
  SKIP_UNLESS(!cpu_reads_device_memory(), "needs a region with a shadow");
  const Buffer buffer(Memory::device, 3 << 20);
  ASSERT_EQ(mprotect(static_cast<char*>(page_of(buffer)) + getpagesize(), 1, PROT_READ), 0);
  expect_refusal(buffer, "does not keep those addresses empty");
  EXPECT_TRUE(is_as_the_driver_made_it(buffer));
}

// This MPI reaches the memory only once it is attached, so the claim alone decides.
TEST(ClaimedGpuSupport, AttachesTheMemoryAsItIs) {
  const Window window = Window::dynamic();
  const Buffer buffer(Memory::device, 3 << 20);
  const Region region(window, buffer.data());
  EXPECT_TRUE(is_as_the_driver_made_it(buffer));
  driver::open_to_cpu(buffer.data());
  region.write_next(news_of(next_rank()));
  EXPECT_TRUE(holds(buffer, news_of(rank())));
}

TEST(DynamicWindow, AttachesMemoryThatTheCpuCanReachAsItIs) {
  NEEDS_SIMULATOR();
  const Window window = Window::dynamic();
  const Buffer buffer(Memory::device, 3 << 20);
  driver::open_to_cpu(buffer.data());
  Region(window, buffer.data()).write_next(news_of(next_rank()));
  EXPECT_TRUE(holds(buffer, news_of(rank())));
}

TEST(DynamicWindow, ServesARegionAboveTheLimitOnFileSizes) {
  constexpr int size = 3 << 20;
  const Window window = Window::dynamic();
  const Buffer buffer(Memory::device, size);
  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit low{size / 3, before.rlim_max};
  setrlimit(RLIMIT_FSIZE, &low);
  const Region region(window, buffer.data(), size);
  setrlimit(RLIMIT_FSIZE, &before);
  region.write_next(news_of(next_rank(), 0, size));
  EXPECT_TRUE(holds(buffer, news_of(rank(), 0, size)));
}

TEST(DynamicWindow, HasTheSeparateModelAndFollowsNoLocks) {
  NEEDS_SIMULATOR();
  SKIP_UNLESS(!cpu_reads_device_memory(), "needs a region with a shadow");
  const Window window = Window::dynamic(Window::no_locks);
  const Buffer buffer(Memory::device, few);
  const Region region(window, buffer.data());
  int* model = nullptr;
  int found = 0;
  MPI_Win_get_attr(window, MPI_WIN_MODEL, &model, &found);
  EXPECT_EQ(*model, MPI_WIN_SEPARATE);
  const std::uint64_t copies = driver::counters().copies;
  MPI_Barrier(MPI_COMM_WORLD);
  EXPECT_EQ(driver::counters().copies, copies);
}

TEST(Threads, AttachAndDetachNeighboursOnOnePage) {
  constexpr int threads = 3;
  std::deque<Buffer> buffers;
  std::deque<Window> windows;
  for (int i = 0; i < threads; ++i) {
    buffers.emplace_back(Memory::device, few);
    MPI_Win handle = MPI_WIN_NULL;
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &handle);
    windows.emplace_back(handle);
  }
  const auto work = [&](const Buffer& buffer, MPI_Win window, int id) {
    for (int round = 0; round < 30; ++round) {
      const Bytes sent = news_of(id, round);
      MPI_Win_attach(window, buffer.data(), few);
      with_lock(rank(), window, [&] {
        MPI_Put(sent.data(), few, MPI_BYTE, rank(), address_of(buffer.data()), few, MPI_BYTE, window);
      });
      MPI_Win_detach(window, buffer.data());
      EXPECT_EQ(bytes_at(buffer), sent);
    }
  };
  std::vector<std::thread> workers;
  workers.reserve(threads);
  for (int i = 0; i < threads; ++i) workers.emplace_back([&, i] { work(buffers[i], windows[i], i); });
  for (std::thread& worker : workers) worker.join();
  for (const Buffer& buffer : buffers) EXPECT_TRUE(is_as_the_driver_made_it(buffer));
}

}  // namespace
}  // namespace mpimedic::test
