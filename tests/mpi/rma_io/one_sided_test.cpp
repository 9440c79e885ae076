// One-sided calls with GPU buffers at the origin.
#include "mpi/rma_io/remote_access.hpp"
#include "mpi/support/harness.hpp"

namespace mpimedic::test {
namespace {

// Every verb, on `count` ints or on one.
std::vector<RemoteAccess> every_verb(int count) {
  return {{Verb::put, count, MPI_INT},
          {Verb::get, count, MPI_INT},
          {Verb::accumulate, count, MPI_INT, MPI_SUM},
          {Verb::get_accumulate, count, MPI_INT, MPI_SUM},
          {Verb::fetch_and_op, 1, MPI_INT, MPI_SUM},
          {Verb::compare_and_swap, 1, MPI_INT}};
}

std::vector<RemoteAccess> every_verb_with(bool RemoteAccess::*option, int count) {
  std::vector<RemoteAccess> accesses = every_verb(count);
  for (RemoteAccess& access : accesses) access.*option = true;
  return accesses;
}

void expect_epochs_as_on_host(const std::vector<Epoch>& epochs, WindowMemory memory = WindowMemory::host) {
  expect_same_as_on_host([&](Trial& trial) { run_epochs(trial, memory, epochs); });
}

// In an active epoch, and in a passive one; with the window on the host, and on the GPU.
void expect_accesses_as_on_host(const std::vector<RemoteAccess>& accesses) {
  for (const WindowMemory memory : {WindowMemory::host, WindowMemory::of_the_trial}) {
    expect_epochs_as_on_host({{Sync::fence, accesses}, {Sync::flush, accesses}}, memory);
  }
}

TEST(OneSided, PutAndGetMoveTheRightBytes) {
  const Buffer exposed(Memory::host, few);
  Buffer out(Memory::device, few);
  const Buffer back(Memory::device, few);
  out.write(data_bytes(few, rank()));
  const Window window(exposed.data(), few);
  run_epoch(Sync::fence, window,
            [&] { MPI_Put(out.data(), few, MPI_BYTE, next_rank(), 0, few, MPI_BYTE, window); });
  EXPECT_TRUE(holds(exposed, data_bytes(few, previous_rank())));
  run_epoch(Sync::fence, window,
            [&] { MPI_Get(back.data(), few, MPI_BYTE, next_rank(), 0, few, MPI_BYTE, window); });
  EXPECT_TRUE(holds(back, data_bytes(few, rank())));
}

TEST(OneSided, EveryCallUnderEverySynchronisation) {
  std::vector<Epoch> epochs;
  for (const Sync sync : every_sync()) epochs.push_back({sync, every_verb(few)});
  expect_epochs_as_on_host(epochs, WindowMemory::host);
  expect_epochs_as_on_host(epochs, WindowMemory::of_the_trial);
}

TEST(OneSided, PastTheEagerLimit) { expect_accesses_as_on_host(every_verb(many)); }

TEST(OneSided, RequestsDeliverBeforeTheEpochEnds) {
  std::vector<Epoch> epochs;
  for (const Completion call : completion_calls()) {
    epochs.push_back({Sync::unlock_all, every_verb_with(&RemoteAccess::with_request, few), call});
  }
  expect_epochs_as_on_host(epochs);
  expect_epochs_as_on_host({{Sync::flush, every_verb_with(&RemoteAccess::with_request, many)}});
}

TEST(OneSided, LargeCountForms) {
  SKIP_UNLESS(HAVE_LARGE_COUNTS, "needs MPI 4");
  std::vector<RemoteAccess> accesses = every_verb_with(&RemoteAccess::large, few);
  for (RemoteAccess access : every_verb_with(&RemoteAccess::large, few)) {
    access.with_request = true;
    accesses.push_back(access);
  }
  expect_accesses_as_on_host(accesses);
}

TEST(OneSided, DerivedTypesKeepTheirHoles) {
  const Type dense = contiguous(3, MPI_INT);
  const Type holed = ints_with_holes();
  const Type spread = strided(3, 1, 2, MPI_INT);
  std::vector<RemoteAccess> accesses;
  for (const Verb verb : {Verb::put, Verb::get, Verb::accumulate, Verb::get_accumulate}) {
    // Open MPI 4 fills the holes of a Get_accumulate's result.
    if (verb == Verb::get_accumulate && library() == Library::open_mpi_4) continue;
    accesses.push_back({verb, few, dense, MPI_SUM, holed, spread});
    accesses.push_back({verb, few, holed, MPI_REPLACE, dense, dense});
    accesses.push_back({verb, few, spread, MPI_MAX, spread, holed});
  }
  expect_accesses_as_on_host(accesses);
}

TEST(OneSided, MaxlocOnPairTypes) {
  std::vector<RemoteAccess> accesses;
  for (MPI_Datatype pair : std::vector<MPI_Datatype>{MPI_2INT, MPI_DOUBLE_INT, MPI_SHORT_INT}) {
    // With a pair that has a hole, Open MPI corrupts its heap and Intel MPI's Get_accumulate stores garbage.
    const bool has_hole = pair != MPI_2INT;
    if (has_hole && is_open_mpi()) continue;
    // Intel MPI packs this pair, and still looks for the index behind the hole. So each index is read two
    // bytes late, and the last one ends in whatever the heap holds.
    if (pair == MPI_SHORT_INT && library() == Library::intel_mpi) continue;
    accesses.push_back({Verb::accumulate, few, pair, MPI_MAXLOC});
    if (has_hole && library() == Library::intel_mpi) continue;
    accesses.push_back({Verb::get_accumulate, few, pair, MPI_MINLOC});
  }
  expect_accesses_as_on_host(accesses);
}

// The origin's address is null here.
TEST(OneSided, NoOpOnlyFetches) {
  expect_accesses_as_on_host(
      {{Verb::get_accumulate, few, MPI_INT, MPI_NO_OP}, {Verb::fetch_and_op, 1, MPI_INT64_T, MPI_NO_OP}});
}

TEST(OneSided, CompareAndSwapSwapsOnlyOnAMatch) {
  expect_accesses_as_on_host(
      {{.verb = Verb::compare_and_swap, .count = 1, .target_type = MPI_INT64_T},
       {.verb = Verb::compare_and_swap, .count = 1, .target_type = MPI_INT64_T, .matches = false}});
}

TEST(OneSided, ProcNullAndCountZeroWriteNothing) {
  std::vector<RemoteAccess> accesses = every_verb_with(&RemoteAccess::to_nobody, few);
  for (const Verb verb : {Verb::put, Verb::get, Verb::accumulate, Verb::get_accumulate}) {
    accesses.push_back({verb, 0, MPI_INT});
    accesses.push_back(
        {.verb = verb, .count = few, .target_type = MPI_INT, .with_request = true, .to_nobody = true});
  }
  expect_accesses_as_on_host(accesses);
}

TEST(OneSided, ManyOperationsInOneEpoch) {
  std::vector<RemoteAccess> accesses;
  for (int count = 1; count <= 25; ++count) {
    for (const RemoteAccess& access : every_verb(count)) accesses.push_back(access);
  }
  expect_epochs_as_on_host({{Sync::fence, accesses}});
}

TEST(OneSided, AFlushOfOneTargetLeavesTheOthersPending) {
  expect_same_as_on_host([](Trial& trial) {
    Bytes exposed = data_bytes(few, rank());
    const Window window(exposed.data(), few);
    std::vector<void*> results;
    MPI_Win_lock_all(0, window);
    for (int target = 0; target < ranks(); ++target) {
      results.push_back(trial.output(few, MPI_BYTE));
      MPI_Get(results.back(), few, MPI_BYTE, target, 0, few, MPI_BYTE, window);
    }
    for (int target = 0; target < ranks(); ++target) {
      MPI_Win_flush(target, window);
      EXPECT_TRUE(holds(trial.buffer_at(results[target]), data_bytes(few, target)));
    }
    MPI_Win_unlock_all(window);
  });
}

TEST(OneSided, ATypeMayBeFreedBeforeTheEpochEnds) {
  expect_same_as_on_host([](Trial& trial) {
    void* base = nullptr;
    MPI_Win allocated = MPI_WIN_NULL;
    MPI_Win_allocate(few, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &allocated);
    const Window window(allocated);
    std::ranges::copy(data_bytes(few, rank()), static_cast<unsigned char*>(base));
    run_epoch(Sync::fence, window, [&] {
      const Type spread = strided(few, 1, 3, MPI_BYTE);
      MPI_Get(trial.output(1, spread), 1, spread, next_rank(), 0, few, MPI_BYTE, window);
    });
  });
}

int window_errors = 0;
void count_window_error(MPI_Win* /*window*/, int* /*code*/, ...) { ++window_errors; }

// MPICH 5 returns success once the program's handler has returned, and leaves the request as it was.
TEST(OneSided, AFailedCallDoesNotTakeOverAnEarlierRequest) {
  MPI_Errhandler count_error = MPI_ERRHANDLER_NULL;
  MPI_Win_create_errhandler(count_window_error, &count_error);
  Bytes exposed(few);
  const Window window(exposed.data(), few);
  MPI_Win_set_errhandler(window, count_error);
  MPI_Errhandler_free(&count_error);

  const Buffer in(Memory::device, few);
  const Buffer unused(Memory::device, few);
  MPI_Request receive = MPI_REQUEST_NULL;
  MPI_Irecv(in.data(), few, MPI_BYTE, 0, 0, MPI_COMM_SELF, &receive);
  MPI_Win_lock_all(0, window);
  MPI_Request reused = receive;
  window_errors = 0;
  MPI_Rget(unused.data(), few, MPI_BYTE, ranks(), 0, few, MPI_BYTE, window, &reused);
  EXPECT_EQ(window_errors, 1);
  MPI_Win_unlock_all(window);

  MPI_Send(data_bytes(few, 1).data(), few, MPI_BYTE, 0, 0, MPI_COMM_SELF);
  MPI_Wait(&receive, MPI_STATUS_IGNORE);
  EXPECT_TRUE(holds(in, data_bytes(few, 1)));
  EXPECT_TRUE(is_untouched(unused));
}

}  // namespace
}  // namespace mpimedic::test
