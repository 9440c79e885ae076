// Windows on GPU memory whose owner takes no part in an access, and what such windows cost.
#include <dlfcn.h>

#include <array>
#include <optional>

#include "mpi/rma_io/flags.hpp"
#include "mpi/support/harness.hpp"
#include "mpi/support/unguarded.hpp"

namespace mpimedic::test {
namespace {

// Different for each rank and each `serial`.
Bytes mark_of(int owner, int serial = 0) { return data_bytes(few, 10 * serial + owner); }

void put_and_flush(const Bytes& bytes, int target, MPI_Aint place, MPI_Win window) {
  MPI_Put(bytes.data(), few, MPI_BYTE, target, place, few, MPI_BYTE, window);
  MPI_Win_flush(target, window);
}

Bytes get_and_flush(int target, MPI_Aint place, MPI_Win window) {
  Bytes result(few);
  MPI_Get(result.data(), few, MPI_BYTE, target, place, few, MPI_BYTE, window);
  MPI_Win_flush(target, window);
  return result;
}

MPI_Aint on_next_rank(const void* address) {
  MPI_Aint place = address_of(address);
  MPI_Sendrecv_replace(&place, 1, MPI_AINT, previous_rank(), 0, next_rank(), 0, MPI_COMM_WORLD,
                       MPI_STATUS_IGNORE);
  return place;
}

// The guard does not know a communicator from MPI_Comm_idup, so the ranks of a window on one do not find
// each other, as if they were on different nodes.
Communicator strangers() {
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Comm_idup(MPI_COMM_WORLD, &comm, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  return Communicator(comm);
}

Window window_among(MPI_Comm peers, void* base, MPI_Aint size) {
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_create(base, size, 1, MPI_INFO_NULL, peers, &window);
  return Window(window);
}

void with_either_peers(const std::function<void(Trial&, MPI_Comm)>& scenario) {
  expect_same_as_on_host([&](Trial& trial) { scenario(trial, MPI_COMM_WORLD); });
  SCOPED_TRACE("among ranks that do not find each other");
  expect_same_as_on_host([&](Trial& trial) { scenario(trial, strangers()); });
}

TEST(PassiveGpuWindow, FollowsFlagsThatOneSidedCallsRaise) {
  with_either_peers([](Trial& trial, MPI_Comm peers) {
    Buffer& buffer = trial.buffer_at(trial.output(few, MPI_BYTE));
    const Window window = window_among(peers, buffer.data(), few);
    Buffer counters(Memory::host, Flags::bytes);
    Flags flags(counters);
    MPI_Win_lock_all(0, window);
    int serial = 0;
    for (const Flags::Raise raise : every_raise()) {
      buffer.write(mark_of(rank(), ++serial));
      flags.pass_backwards(raise, Flags::Poll::fetch_and_op);
      EXPECT_EQ(get_and_flush(next_rank(), 0, window), mark_of(next_rank(), serial));
      // The same bytes each time, over a store.
      put_and_flush(mark_of(next_rank()), next_rank(), 0, window);
      flags.pass_forwards(raise, Flags::Poll::fetch_and_op);
      EXPECT_TRUE(holds(buffer, mark_of(rank())));
    }
    MPI_Win_unlock_all(window);
  });
}

TEST(PassiveGpuWindow, ShowsItsOwnerAStoreAtOnce) {
  with_either_peers([](Trial& trial, MPI_Comm peers) {
    Buffer& buffer = trial.buffer_at(trial.output(few, MPI_BYTE));
    const Window window = window_among(peers, buffer.data(), few);
    with_lock(rank(), window, [&] {
      buffer.write(mark_of(rank()));
      EXPECT_EQ(get_and_flush(rank(), 0, window), mark_of(rank()));
    });
  });
}

// Rank 0 asks for a lock that rank 1 holds on itself. Only where MPI_Win_lock does not wait can it go on.
TEST(LazyLock, ShowsAnOriginWhatTheOwnerStoredWhileItWaited) {
  for (const auto& locks :
       {std::pair(MPI_LOCK_SHARED, MPI_LOCK_EXCLUSIVE), std::pair(MPI_LOCK_EXCLUSIVE, MPI_LOCK_SHARED)}) {
    expect_same_as_on_host([&](Trial& trial) {
      Buffer& buffer = trial.buffer_at(trial.output(2 * few, MPI_BYTE));
      buffer.write(mark_of(0), few);
      const Window window(buffer.data(), MPI_Aint{2} * few);
      const Bytes sent = mark_of(0);
      Bytes found(few);
      MPI_Barrier(MPI_COMM_WORLD);
      if (rank() == 1) MPI_Win_lock(locks.second, 1, 0, window);
      MPI_Barrier(MPI_COMM_WORLD);
      if (rank() == 0) {
        MPI_Win_lock(locks.first, 1, 0, window);
        MPI_Get(found.data(), few, MPI_BYTE, 1, 0, few, MPI_BYTE, window);
        MPI_Put(sent.data(), few, MPI_BYTE, 1, few, few, MPI_BYTE, window);
      }
      MPI_Barrier(MPI_COMM_WORLD);
      if (rank() == 1) {
        buffer.write(mark_of(1, 1));
        buffer.write(mark_of(1, 2), few);
      }
      MPI_Win_unlock(1, window);
      MPI_Barrier(MPI_COMM_WORLD);
      if (rank() == 0) {
        EXPECT_EQ(found, mark_of(1, 1));
      }
    });
  }
}

// The owner hears of the write while the origin is still inside the call that makes it.
TEST(HeldPut, ReachesTheGpuOnceTheOwnerCanKnowOfIt) {
  NEEDS_GPU();
  const Buffer buffer(Memory::device, few);
  const Window window(buffer.data(), few);
  static MPI_Win handle = window;
  static const auto barrier = reinterpret_cast<decltype(&MPI_Barrier)>(unguarded_function("PMPI_Barrier"));
  auto* after_put = static_cast<void (**)()>(dlsym(RTLD_DEFAULT, "after_put"));
  ASSERT_NE(after_put, nullptr);
  *after_put = [] {
    reinterpret_cast<decltype(&MPI_Win_flush)>(unguarded_function("PMPI_Win_flush"))(1, handle);
    barrier(MPI_COMM_WORLD);
    barrier(MPI_COMM_WORLD);
  };
  MPI_Win_lock_all(0, window);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank() == 0) {
    put_and_flush(mark_of(1), 1, 0, window);
  } else {
    barrier(MPI_COMM_WORLD);
    MPI_Win_sync(window);
    EXPECT_TRUE(holds(buffer, mark_of(1)));
    barrier(MPI_COMM_WORLD);
  }
  MPI_Win_unlock_all(window);
  *after_put = nullptr;
}

// The second window joins the pages of the first with others.
TEST(PassiveGpuWindow, ShowsAWriteInOverlappingWindowsAtOnce) {
  constexpr MPI_Aint step = 5008;
  // MPICH 4.0 gives a window the base of another that overlaps it.
  const MPI_Aint start = library() == Library::mpich_4 ? 0 : step + 4;
  with_either_peers([&](Trial& trial, MPI_Comm peers) {
    Buffer& buffer = trial.buffer_at(trial.output(4 * step, MPI_BYTE));
    const Window inner = window_among(peers, buffer.at(start), 2 * step - start);
    const Window whole = window_among(peers, buffer.data(), 4 * step);
    const Window dynamic = Window::dynamic();
    const bool attaches = buffer.memory() != Memory::managed || !managed_memory_moves_by_signal();
    if (attaches) MPI_Win_attach(dynamic, buffer.at(step), 2 * step);
    constexpr MPI_Aint place = 2 * step - few;
    std::vector<std::pair<MPI_Win, MPI_Aint>> ways{{inner, place - start}, {whole, place}};
    if (attaches) ways.emplace_back(dynamic, on_next_rank(buffer.at(place)));
    for (const auto& way : ways) MPI_Win_lock_all(0, way.first);
    int serial = attaches ? 0 : 1;
    for (const auto& [written, written_at] : ways) {
      put_and_flush(mark_of(next_rank(), ++serial), next_rank(), written_at, written);
      for (const auto& [read, read_at] : ways)
        EXPECT_EQ(get_and_flush(next_rank(), read_at, read), mark_of(next_rank(), serial));
    }
    for (const auto& way : ways) MPI_Win_unlock_all(way.first);
    MPI_Barrier(MPI_COMM_WORLD);
    if (attaches) MPI_Win_detach(dynamic, buffer.at(step));
    EXPECT_TRUE(holds(buffer, mark_of(rank(), serial), place));
  });
}

// The owner waits for the origin in a call that the guard does not see.
TEST(PassiveGpuWindow, NeedsNoCallOfAnOwnerOnTheSameNode) {
  NEEDS_GPU();
  const auto barrier = reinterpret_cast<decltype(&MPI_Barrier)>(unguarded_function("PMPI_Barrier"));
  for (const Memory memory : {Memory::device, Memory::managed}) {
    Buffer buffer(memory, few);
    const Window window(buffer.data(), few);
    MPI_Win_lock_all(0, window);
    buffer.write(mark_of(rank()));
    barrier(MPI_COMM_WORLD);
    if (rank() == 0) {
      EXPECT_EQ(get_and_flush(1, 0, window), mark_of(1));
      put_and_flush(mark_of(1, 1), 1, 0, window);
    }
    barrier(MPI_COMM_WORLD);
    EXPECT_TRUE(holds(buffer, mark_of(rank(), rank() == 1 ? 1 : 0))) << name_of(memory);
    MPI_Win_unlock_all(window);
  }
}

// In a process of its own: rank 0's self-test fails, so MPI gets its GPU buffers as they are.
TEST(NativeOrigin, StillReachesTheGpuOfATargetWithAShadow) {
  NEEDS_GPU();
  const auto barrier = reinterpret_cast<decltype(&MPI_Barrier)>(unguarded_function("PMPI_Barrier"));
  Buffer exposed(Memory::device, few);
  Buffer sent(Memory::device, few);
  sent.write(mark_of(1, 1));
  std::optional<driver::InjectedFailure> failure;
  if (rank() == 0) {
    for (const Buffer* buffer : {&exposed, &sent}) driver::open_to_cpu(buffer->data());
    failure.emplace(driver::Role::copy, 1);
  }
  const Window window(exposed.data(), few);
  EXPECT_TRUE(rank() != 0 || failure->happened());
  failure.reset();
  MPI_Win_lock_all(0, window);
  barrier(MPI_COMM_WORLD);
  if (rank() == 0) {
    MPI_Put(sent.data(), few, MPI_BYTE, 1, 0, few, MPI_BYTE, window);
    MPI_Win_flush(1, window);
  }
  barrier(MPI_COMM_WORLD);
  EXPECT_TRUE(rank() != 1 || holds(exposed, mark_of(1, 1)));
  MPI_Win_unlock_all(window);
}

// MPICH 4.0 would misplace both windows on host memory.
TEST(GpuWindow, MayBeginAnywhereAndInsideAnother) {
  NEEDS_GPU();
  constexpr MPI_Aint start = 4;
  constexpr MPI_Aint place = 4096;
  const Buffer buffer(Memory::device, 3 * place);
  const Window first(buffer.at(start), 2 * place);
  const Window second(buffer.at(place), place + few);
  const Bytes sent = mark_of(next_rank());
  Bytes found(few);
  run_epoch(Sync::fence, first,
            [&] { MPI_Put(sent.data(), few, MPI_BYTE, next_rank(), place, few, MPI_BYTE, first); });
  run_epoch(Sync::fence, second,
            [&] { MPI_Get(found.data(), few, MPI_BYTE, next_rank(), start, few, MPI_BYTE, second); });
  EXPECT_EQ(found, sent);
  EXPECT_TRUE(holds(buffer, mark_of(rank()), start + place));
}

TEST(GpuWindow, OnManagedMemoryIsNeverCopied) {
  NEEDS_SIMULATOR();
  SKIP_UNLESS(!managed_memory_moves_by_signal(), "this runtime's managed memory needs a shadow");
  const Buffer buffer(Memory::managed, few);
  const Communicator peers = strangers();
  const std::uint64_t copies = driver::counters().copies;
  {
    const Window window = window_among(peers, buffer.data(), few);
    const Bytes sent = mark_of(next_rank());
    run_epoch(Sync::unlock, window, [&] { put_and_flush(sent, next_rank(), 0, window); });
  }
  EXPECT_EQ(driver::counters().copies, copies);
  EXPECT_TRUE(holds(buffer, mark_of(rank())));
}

TEST(PassiveGpuWindow, CopiesOnlyWhatOriginsOnItsNodeAccess) {
  NEEDS_SIMULATOR();
  constexpr int size = 1 << 20;
  const Buffer buffer(Memory::device, size);
  const Window created(buffer.data(), size);
  const Window dynamic = Window::dynamic();
  MPI_Win_attach(dynamic, buffer.data(), size);
  const MPI_Aint attached = on_next_rank(buffer.data());
  // Now every rank has left the calls that made the windows.
  MPI_Barrier(MPI_COMM_WORLD);
  const auto expect_free_calls = [] {
    const std::uint64_t copies = driver::counters().copies;
    on_all_ranks(true);
    const std::uint64_t after = driver::counters().copies;
    MPI_Barrier(MPI_COMM_WORLD);
    EXPECT_EQ(after, copies);
  };
  expect_free_calls();

  const std::uint64_t fetched = driver::counters().bytes_to_host;
  MPI_Barrier(MPI_COMM_WORLD);
  with_lock(next_rank(), created, [&] { put_and_flush(mark_of(rank()), next_rank(), size / 2, created); });
  with_lock(next_rank(), dynamic, [&] { get_and_flush(next_rank(), attached, dynamic); });
  MPI_Barrier(MPI_COMM_WORLD);
  EXPECT_EQ(driver::counters().bytes_to_host - fetched, cpu_reads_device_memory() ? few : 2 * few);
  expect_free_calls();
  EXPECT_TRUE(holds(buffer, mark_of(previous_rank()), size / 2));
  MPI_Win_detach(dynamic, buffer.data());
}

TEST(PassiveGpuWindow, GivesTheOriginAnErrorWhenItsDriverFails) {
  NEEDS_SIMULATOR();
  const Buffer buffer(Memory::device, few);
  const Window window(buffer.data(), few);
  MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
  MPI_Barrier(MPI_COMM_WORLD);
  const driver::InjectedFailure failure(driver::Role::copy, 0);
  MPI_Barrier(MPI_COMM_WORLD);
  Bytes result(few);
  with_lock(next_rank(), window, [&] {
    EXPECT_EQ(error_class(MPI_Get(result.data(), few, MPI_BYTE, next_rank(), 0, few, MPI_BYTE, window)),
              MPI_ERR_OTHER);
  });
  MPI_Barrier(MPI_COMM_WORLD);
}

}  // namespace
}  // namespace mpimedic::test
