// Windows whose own memory is on a GPU. The trials also put host windows and GPU windows in one job.
#include <array>
#include <memory>

#include "mpi/rma_io/window.hpp"
#include "mpi/support/harness.hpp"

namespace mpimedic::test {
namespace {

constexpr std::array main_syncs{Sync::fence, Sync::wait, Sync::test, Sync::unlock};

// Different for each rank and each `serial`.
Bytes value_of(int owner, int serial = 0, int size = few) { return data_bytes(size, 10 * serial + owner); }

// A blank buffer of the trial and a window on it. Origin buffers are on the host, so only the target is
// tried.
struct Exposed {
  explicit Exposed(Buffer& buffer, int size = few, Window::Locks locks = Window::may_lock)
      : buffer(buffer), window(buffer.data(), size, locks) {}
  explicit Exposed(Trial& trial, int size = few, Window::Locks locks = Window::may_lock)
      : Exposed(trial.buffer_at(trial.output(size, MPI_BYTE)), size, locks) {}

  void put(const Bytes& bytes, MPI_Aint place = 0) const {
    const int size = static_cast<int>(bytes.size());
    MPI_Put(bytes.data(), size, MPI_BYTE, next_rank(), place, size, MPI_BYTE, window);
  }
  void get(void* result, MPI_Aint place = 0) const {
    MPI_Get(result, few, MPI_BYTE, next_rank(), place, few, MPI_BYTE, window);
  }

  // Each of these is a whole epoch on the next rank's window.
  void write_next(Sync sync, const Bytes& bytes, MPI_Aint place = 0) const {
    run_epoch(sync, window, [&] { put(bytes, place); });
  }
  Bytes read_next(Sync sync, MPI_Aint place = 0) const {
    Bytes result(few);
    run_epoch(sync, window, [&] { get(result.data(), place); });
    return result;
  }
  // In these the target does nothing.
  void lock_and_write_next(const Bytes& bytes) const {
    with_lock(next_rank(), window, [&] { put(bytes); });
  }
  Bytes lock_and_read_next() const {
    Bytes result(few);
    with_lock(next_rank(), window, [&] { get(result.data()); });
    return result;
  }

  Buffer& buffer;
  Window window;
};

void for_main_syncs(const std::function<void(Trial&, Sync)>& scenario) {
  for (const Sync sync : main_syncs) {
    SCOPED_TRACE(name_of(sync));
    expect_same_as_on_host([&](Trial& trial) { scenario(trial, sync); });
  }
}

TEST(GpuWindow, ShowsWhatItHeldWhenItWasMade) {
  expect_same_as_on_host([](Trial& trial) {
    Buffer& buffer = trial.buffer_at(trial.input(few, MPI_BYTE));
    buffer.write(value_of(rank()));
    EXPECT_EQ(Exposed(buffer).read_next(Sync::fence), value_of(next_rank()));
  });
}

// Of every three bytes the peer writes the first, the owner the second, and nobody the third.
TEST(GpuWindow, KeepsLocalAndRemoteWritesToNeighbouringBytes) {
  constexpr int triples = few / 3;
  for_main_syncs([](Trial& trial, Sync sync) {
    const Exposed exposed(trial);
    const auto merged = [&](int owner, int writer) {
      Bytes bytes(few);
      for (int i = 0; i < few; ++i) bytes[i] = blank_byte(exposed.buffer.origin() + i);
      for (std::size_t i = 0; i < triples; ++i) {
        bytes[3 * i] = value_of(writer)[i];
        bytes[3 * i + 1] = value_of(owner, 1)[i];
      }
      return bytes;
    };
    const Bytes sent = value_of(rank());
    run_epoch(sync, exposed.window, [&] {
      MPI_Put(sent.data(), triples, MPI_BYTE, next_rank(), 0, 1, strided(triples, 1, 3, MPI_BYTE),
              exposed.window);
      for (int i = 0; i < triples; ++i) exposed.buffer.write({value_of(rank(), 1)[i]}, 3 * i + 1);
    });
    EXPECT_TRUE(holds(exposed.buffer, merged(rank(), previous_rank())));
    EXPECT_EQ(exposed.read_next(sync), merged(next_rank(), rank()));
  });
}

TEST(GpuWindow, NeverRewritesALocalStore) {
  expect_same_as_on_host([](Trial& trial) {
    const Exposed exposed(trial);
    exposed.buffer.make_read_only();
    for (const Sync sync : main_syncs) {
      const int serial = static_cast<int>(sync);
      exposed.buffer.write(value_of(rank(), serial));
      EXPECT_EQ(exposed.read_next(sync), value_of(next_rank(), serial)) << name_of(sync);
    }
  });
}

TEST(GpuWindow, NoticesAWriteOfAValueThatItHeldEarlier) {
  for_main_syncs([](Trial& trial, Sync sync) {
    const Exposed exposed(trial);
    for (int round = 0; round < 2; ++round) {
      exposed.write_next(sync, value_of(next_rank()));
      EXPECT_TRUE(holds(exposed.buffer, value_of(rank())));
      exposed.buffer.write(value_of(rank(), 1));
    }
    EXPECT_EQ(exposed.read_next(sync), value_of(next_rank(), 1));
  });
}

// One fence ends the first epoch and starts the second, so a peer may read before this rank's has returned.
TEST(GpuWindow, APeerReadsTheResultOfAGetIntoIt) {
  expect_same_as_on_host([](Trial& trial) {
    const Exposed exposed(trial, 2 * few);
    exposed.buffer.write(value_of(rank()));
    Bytes passed_on(few);
    MPI_Win_fence(0, exposed.window);
    exposed.get(exposed.buffer.at(few));
    MPI_Win_fence(0, exposed.window);
    exposed.get(passed_on.data(), few);
    trial.look_at(exposed.buffer.data());
    MPI_Win_fence(0, exposed.window);
    EXPECT_EQ(passed_on, value_of((rank() + 2) % ranks()));
  });
}

TEST(GpuWindow, IsTheOriginOfItsOwnOperations) {
  constexpr MPI_Aint third = few;
  for_main_syncs([](Trial& trial, Sync sync) {
    const Exposed exposed(trial, 3 * few);
    exposed.buffer.write(value_of(rank()));
    run_epoch(
        sync, exposed.window,
        [&] {
          MPI_Put(exposed.buffer.data(), few, MPI_BYTE, next_rank(), third, few, MPI_BYTE, exposed.window);
          exposed.get(exposed.buffer.at(2 * third));
        },
        [&] {
          const Bytes image = exposed.buffer.image();
          const auto result = image.begin() + exposed.buffer.origin() + 2 * third;
          EXPECT_EQ(Bytes(result, result + few), value_of(next_rank()));
        });
    EXPECT_EQ(exposed.read_next(sync, third), value_of(rank()));
    EXPECT_EQ(exposed.read_next(sync, 2 * third), value_of((rank() + 2) % ranks()));
  });
}

TEST(GpuWindow, SharesItsMemoryWithAnotherWindow) {
  for_main_syncs([](Trial& trial, Sync sync) {
    const Exposed first(trial);
    const Exposed second(first.buffer);
    first.write_next(sync, value_of(rank()));
    EXPECT_EQ(second.read_next(sync), value_of(rank()));
    second.write_next(sync, value_of(rank(), 1));
    EXPECT_EQ(first.read_next(sync), value_of(rank(), 1));
  });
}

TEST(GpuWindow, OfManyMegabytes) {
  constexpr int size = (5 << 20) + 3;
  constexpr int place = (4 << 20) - 5;
  Buffer buffer(Memory::device, size);
  const Exposed exposed(buffer, size, Window::no_locks);
  exposed.write_next(Sync::fence, value_of(rank(), 0, many), place);
  EXPECT_TRUE(holds(buffer, value_of(previous_rank(), 0, many), place));
  buffer.write(value_of(rank()), size - few);
  EXPECT_EQ(exposed.read_next(Sync::fence, size - few), value_of(next_rank()));
}

TEST(GpuWindow, OfSizeZeroOnOneRank) {
  expect_same_as_on_host([](Trial& trial) {
    const Exposed exposed(trial, rank() == 0 ? 0 : few);
    const Bytes sent = value_of(rank());
    for (const Sync sync : main_syncs) {
      run_epoch(sync, exposed.window, [&] {
        if (next_rank() != 0) exposed.put(sent);
      });
      EXPECT_TRUE(holds(exposed.buffer, rank() == 0 ? Bytes() : value_of(previous_rank())));
    }
  });
}

template <class Value>
Value* attribute_of(MPI_Win window, int key) {
  Value* value = nullptr;
  int found = 0;
  MPI_Win_get_attr(window, key, &value, &found);
  EXPECT_NE(found, 0);
  return value;
}

TEST(GpuWindow, HasTheBaseSizeAndUnitThatItWasGiven) {
  // MPICH 4.0 rounds a base down to a multiple of this.
  constexpr int unit = 16;
  constexpr int size = unit + few;
  expect_same_as_on_host([](Trial& trial) {
    const Buffer& buffer = trial.buffer_at(trial.output(unit + size, MPI_BYTE));
    MPI_Win created = MPI_WIN_NULL;
#if HAVE_LARGE_COUNTS
    MPI_Win_create_c(buffer.at(unit), size, unit, MPI_INFO_NULL, MPI_COMM_WORLD, &created);
#else
    MPI_Win_create(buffer.at(unit), size, unit, MPI_INFO_NULL, MPI_COMM_WORLD, &created);
#endif
    const Window window(created);
    EXPECT_EQ(attribute_of<void>(window, MPI_WIN_BASE), buffer.at(unit));
    EXPECT_EQ(*attribute_of<MPI_Aint>(window, MPI_WIN_SIZE), +size);
    EXPECT_EQ(*attribute_of<int>(window, MPI_WIN_DISP_UNIT), +unit);
    EXPECT_EQ(*attribute_of<int>(window, MPI_WIN_CREATE_FLAVOR), MPI_WIN_FLAVOR_CREATE);
    const Bytes sent = value_of(rank());
    run_epoch(Sync::fence, window,
              [&] { MPI_Put(sent.data(), few, MPI_BYTE, next_rank(), 1, few, MPI_BYTE, window); });
    EXPECT_TRUE(holds(buffer, value_of(previous_rank()), unit + unit));
  });
}

std::uint64_t copies_in_a_barrier() {
  const std::uint64_t before = driver::counters().copies;
  MPI_Barrier(MPI_COMM_WORLD);
  return driver::counters().copies - before;
}

TEST(GpuWindow, WithNoLocksServesActiveEpochs) {
  expect_same_as_on_host([](Trial& trial) {
    const Exposed exposed(trial, few, Window::no_locks);
    for (const Sync sync : {Sync::fence, Sync::wait, Sync::test}) {
      exposed.write_next(sync, value_of(rank()));
      EXPECT_TRUE(holds(exposed.buffer, value_of(previous_rank())));
      exposed.buffer.write(value_of(rank(), 1));
      EXPECT_EQ(exposed.read_next(sync), value_of(next_rank(), 1));
    }
  });
}

TEST(GpuWindow, CostsOtherCallsNothingWithNoLocksOrOnceFreed) {
  NEEDS_SIMULATOR();
  Buffer buffer(Memory::device, few);
  Exposed(buffer).write_next(Sync::unlock, value_of(rank()));
  const Exposed exposed(buffer, few, Window::no_locks);
  EXPECT_EQ(copies_in_a_barrier(), 0);
}

// Calls by which a rank learns that the previous one has come this far.
struct Notice {
  const char* name;
  // Tells `to`, and hears from `from`.
  void (*pass)(int to, int from);
};

void by_barrier(int /*to*/, int /*from*/) { MPI_Barrier(MPI_COMM_WORLD); }
void by_reduction(int /*to*/, int /*from*/) { on_all_ranks(true); }

void by_sendrecv(int to, int from) {
  int token = 0;
  MPI_Sendrecv_replace(&token, 1, MPI_INT, to, 0, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

void by_empty_message(int to, int from) {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Irecv(nullptr, 0, MPI_BYTE, from, 0, MPI_COMM_WORLD, &request);
  MPI_Send(nullptr, 0, MPI_BYTE, to, 0, MPI_COMM_WORLD);
  for (int done = 0; done == 0;) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
}

void by_persistent_message(int to, int from) {
  std::array<MPI_Request, 2> requests{};
  MPI_Recv_init(nullptr, 0, MPI_BYTE, from, 0, MPI_COMM_WORLD, &requests.front());
  MPI_Send_init(nullptr, 0, MPI_BYTE, to, 0, MPI_COMM_WORLD, &requests.back());
  MPI_Startall(requests.size(), requests.data());
  for (MPI_Request& request : requests) {
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
  }
}

// Programs rely on this, since it works on every MPI with host memory.
TEST(PassiveGpuWindow, ServesATargetThatNeverLocks) {
  for (const Notice notice :
       {Notice{"barrier", by_barrier}, Notice{"reduction", by_reduction}, Notice{"sendrecv", by_sendrecv},
        Notice{"empty message", by_empty_message}, Notice{"persistent message", by_persistent_message}}) {
    SCOPED_TRACE(notice.name);
    expect_same_as_on_host([&](Trial& trial) {
      const Exposed exposed(trial);
      // The second round writes the value that the first did, over a local store.
      for (int round = 0; round < 2; ++round) {
        exposed.lock_and_write_next(value_of(rank()));
        notice.pass(next_rank(), previous_rank());
        EXPECT_TRUE(holds(exposed.buffer, value_of(previous_rank())));
        exposed.buffer.write(value_of(rank(), 1));
        notice.pass(previous_rank(), next_rank());
        EXPECT_EQ(exposed.lock_and_read_next(), value_of(next_rank(), 1));
      }
    });
  }
}

TEST(PassiveGpuWindow, ShowsAMessageThatWasReceivedIntoIt) {
  expect_same_as_on_host([](Trial& trial) {
    const Exposed exposed(trial);
    MPI_Sendrecv(value_of(rank()).data(), few, MPI_BYTE, next_rank(), 0, exposed.buffer.data(), few, MPI_BYTE,
                 previous_rank(), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    EXPECT_EQ(exposed.lock_and_read_next(), value_of(rank()));
  });
}

TEST(PassiveGpuWindow, SendsWhatAPeerWroteToIt) {
  expect_same_as_on_host([](Trial& trial) {
    const Exposed exposed(trial);
    exposed.lock_and_write_next(value_of(rank()));
    MPI_Barrier(MPI_COMM_WORLD);
    Bytes returned(few);
    MPI_Sendrecv(exposed.buffer.data(), few, MPI_BYTE, previous_rank(), 0, returned.data(), few, MPI_BYTE,
                 next_rank(), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    EXPECT_EQ(returned, value_of(rank()));
  });
}

TEST(PassiveGpuWindow, HasEveryWriteOnceItIsFreed) {
  expect_same_as_on_host([](Trial& trial) {
    Buffer& buffer = trial.buffer_at(trial.output(few, MPI_BYTE));
    Exposed(buffer).lock_and_write_next(value_of(rank()));
    EXPECT_TRUE(holds(buffer, value_of(previous_rank())));
  });
}

TEST(PassiveGpuWindow, CountsEveryAtomicIncrement) {
  constexpr int increments = 10;
  expect_same_as_on_host([](Trial& trial) {
    Buffer& counter = trial.buffer_at(trial.output(1, MPI_UINT64_T));
    counter.write(Bytes(sizeof(std::uint64_t)));
    const Window window(counter.data(), sizeof(std::uint64_t));
    const std::uint64_t one = 1;
    std::uint64_t ticket = 0;
    MPI_Win_lock_all(0, window);
    for (int i = 0; i < increments; ++i) {
      MPI_Fetch_and_op(&one, &ticket, MPI_UINT64_T, 0, 0, MPI_SUM, window);
      MPI_Win_flush(0, window);
      MPI_Win_sync(window);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_sync(window);
    const std::uint64_t total = rank() == 0 ? increments * ranks() : 0;
    const auto* bytes = reinterpret_cast<const unsigned char*>(&total);
    EXPECT_TRUE(holds(counter, Bytes(bytes, bytes + sizeof total)));
    MPI_Win_unlock_all(window);
  });
}

TEST(GpuWindow, HasTheSeparateMemoryModel) {
  NEEDS_GPU();
  Buffer buffer(Memory::device, few);
  const Exposed exposed(buffer);
  EXPECT_EQ(*attribute_of<int>(exposed.window, MPI_WIN_MODEL), MPI_WIN_SEPARATE);
}

TEST(GpuWindow, MayBeFreedAfterItsMemory) {
  auto buffer = std::make_unique<Buffer>(Memory::device, few);
  const Exposed exposed(*buffer);
  exposed.write_next(Sync::fence, value_of(rank()));
  EXPECT_TRUE(holds(*buffer, value_of(previous_rank())));
  buffer.reset();
}

TEST(PassiveGpuWindow, FollowsAHintThatTakesBackNoLocks) {
  SKIP_UNLESS(library() == Library::mpich_5, "the others keep the hint that the window was made with");
  Buffer buffer(Memory::device, few);
  const Exposed exposed(buffer, few, Window::no_locks);
  MPI_Info info = MPI_INFO_NULL;
  MPI_Info_create(&info);
  MPI_Info_set(info, "no_locks", "false");
  MPI_Win_set_info(exposed.window, info);
  MPI_Info_free(&info);
  buffer.write(value_of(rank()));
  MPI_Barrier(MPI_COMM_WORLD);
  EXPECT_EQ(exposed.lock_and_read_next(), value_of(next_rank()));
}

TEST(OneSided, GetIntoALargerBufferLeavesTheTail) {
  SKIP_UNLESS(library() == Library::mpich_5, "the others read as much as the origin has room for");
  expect_same_as_on_host([](Trial& trial) {
    const Window window(trial.input(few, MPI_BYTE), few);
    void* result = trial.output(2 * few, MPI_BYTE);
    run_epoch(Sync::fence, window,
              [&] { MPI_Get(result, 2 * few, MPI_BYTE, next_rank(), 0, few, MPI_BYTE, window); });
  });
}

}  // namespace
}  // namespace mpimedic::test
