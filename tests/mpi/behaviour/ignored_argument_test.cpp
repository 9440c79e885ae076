// Rule 5: arguments that MPI ignores are never read.
#include <sys/mman.h>

#include "mpi/behaviour/ring.hpp"

namespace mpimedic::test {
namespace {

const int* unreadable() {
  static void* const page = mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return static_cast<const int*>(page);
}

// Goes with a small buffer: staging that much would run far past its end.
constexpr int huge = 1 << 28;

TEST(Ignored, GatherAndScatterArgumentsOffTheRoot) {
  expect_same_as_on_host([](Trial& trial) {
    const bool root = rank() == 0;
    void* all = trial.output(few * ranks(), MPI_INT);
    MPI_Datatype type = root ? MPI_INT : MPI_DATATYPE_NULL;
    const int count = root ? few : huge;
    MPI_Gather(trial.input(few, MPI_INT), few, MPI_INT, all, count, type, 0, MPI_COMM_WORLD);
    MPI_Scatter(all, count, type, trial.output(few, MPI_INT), few, MPI_INT, 0, MPI_COMM_WORLD);
  });
}

TEST(Ignored, CountArraysOffTheRoot) {
  const std::vector<int> ones(ranks(), 1);
  const std::vector<int> places = Random(1).permutation(ranks());
  const int* counts = rank() == 0 ? ones.data() : unreadable();
  const int* displacements = rank() == 0 ? places.data() : unreadable();
  expect_same_as_on_host([&](Trial& trial) {
    void* all = trial.output(ranks(), MPI_INT);
    MPI_Gatherv(trial.input(1, MPI_INT), 1, MPI_INT, all, counts, displacements, MPI_INT, 0, MPI_COMM_WORLD);
    MPI_Scatterv(all, counts, displacements, MPI_INT, trial.output(1, MPI_INT), 1, MPI_INT, 0,
                 MPI_COMM_WORLD);
  });
}

TEST(Ignored, TheResultOfReduceOffTheRoot) {
  expect_same_as_on_host([](Trial& trial) {
    void* result = rank() == 0 ? trial.output(many, MPI_INT) : trial.input(1, MPI_INT);
    MPI_Reduce(trial.input(many, MPI_INT), result, many, MPI_INT, MPI_MAX, 0, MPI_COMM_WORLD);
  });
}

TEST(Ignored, SendArgumentsBesideInPlace) {
  const std::vector<int> ones(ranks(), 1);
  const std::vector<int> places = Random(1).permutation(ranks());
  expect_same_as_on_host([&](Trial& trial) {
    MPI_Allgather(MPI_IN_PLACE, huge, MPI_DATATYPE_NULL, trial.in_out(ranks(), MPI_INT), 1, MPI_INT,
                  MPI_COMM_WORLD);
    MPI_Alltoallv(MPI_IN_PLACE, unreadable(), unreadable(), MPI_DATATYPE_NULL, trial.in_out(ranks(), MPI_INT),
                  ones.data(), places.data(), MPI_INT, MPI_COMM_WORLD);
  });
}

// Rank 0 gathers into GPU memory that has no room for its first block. Twice, since the guard learns types.
template <class Gather>
void expect_first_block_to_be_ignored(const Gather& gather) {
  constexpr int block = 2 << 20;
  for (int round = 0; round < 2; ++round) {
    const Buffer in(rank() == 0 ? Memory::device : Memory::host, std::size_t{block} * ranks());
    Bytes out = outgoing(block, round);
    gather(out.data(), block, in.at(rank() == 0 ? -block : 0));
    MPI_Bcast(out.data(), block, MPI_BYTE, 1, MPI_COMM_WORLD);
    EXPECT_TRUE(rank() != 0 || std::equal(out.begin(), out.end(), in.image().begin() + in.origin()));
  }
}

TEST(Ignored, TheRootsOwnBlockBesideInPlace) {
  expect_first_block_to_be_ignored([](const void* out, int block, void* in) {
    MPI_Gather(rank() == 0 ? MPI_IN_PLACE : out, block, MPI_BYTE, in, block, MPI_BYTE, 0, MPI_COMM_WORLD);
  });
}

TEST(Ignored, TheBlockOfAMissingNeighbour) {
  const int length = ranks();
  const int periodic = 0;
  MPI_Comm handle = MPI_COMM_NULL;
  MPI_Cart_create(MPI_COMM_WORLD, 1, &length, &periodic, 0, &handle);
  const Communicator chain(handle);
  expect_first_block_to_be_ignored([&](const void* out, int block, void* in) {
    MPI_Neighbor_allgather(out, block, MPI_BYTE, in, block, MPI_BYTE, chain);
  });
}

// Another thread may be freeing it. A guard that followed this one would ask the driver about each part.
TEST(Ignored, AKnownDatatypeBesideInPlace) {
  NEEDS_SIMULATOR();
  std::vector<Field> parts(32);
  for (int i = 0; i < 32; ++i) parts[i] = {1 + i % 3, MPI_Aint{i} * i << 22, MPI_BYTE};
  const Type scattered = structure(parts);
  std::vector<int> all(ranks());
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Send_init(all.data(), 1, scattered, next_rank(), 0, MPI_COMM_WORLD, &request);
  MPI_Request_free(&request);
  for (int round = 0; round < 2; ++round) {
    const std::uint64_t before = driver::counters().calls;
    MPI_Allgather(MPI_IN_PLACE, 1, scattered, all.data(), 1, MPI_INT, MPI_COMM_WORLD);
    EXPECT_LT(driver::counters().calls - before, 16);
  }
}

TEST(Ignored, BuffersForProcNull) {
  expect_same_as_on_host([](Trial& trial) {
    const void* out = trial.input(1, MPI_INT);
    void* in = trial.output(1, MPI_INT);
    MPI_Status status{};
    MPI_Send(out, huge, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
    MPI_Recv(in, huge, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &status);
    trial.note(status, MPI_INT);

    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Isend(out, huge, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &request);
    wait_for(request);
    MPI_Irecv(in, huge, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &request);
    wait_for(request);
    MPI_Recv_init(in, huge, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &request);
    MPI_Start(&request);
    wait_for(request);
    MPI_Request_free(&request);
  });
}

TEST(Ignored, TheBufferForAMessageFromProcNull) {
  expect_same_as_on_host([](Trial& trial) {
    MPI_Message message = MPI_MESSAGE_NULL;
    MPI_Mprobe(MPI_PROC_NULL, 0, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Status status{};
    MPI_Mrecv(trial.output(1, MPI_INT), huge, MPI_INT, &message, &status);
    trial.note(status, MPI_INT);
  });
}

TEST(Ignored, EitherHalfOfSendrecvAtTheEndsOfAChain) {
  const int to = rank() == ranks() - 1 ? MPI_PROC_NULL : rank() + 1;
  const int from = rank() == 0 ? MPI_PROC_NULL : rank() - 1;
  expect_same_as_on_host([&](Trial& trial) {
    MPI_Sendrecv(trial.input(few, MPI_INT), to == MPI_PROC_NULL ? huge : few, MPI_INT, to, 0,
                 trial.output(few, MPI_INT), from == MPI_PROC_NULL ? huge : few, MPI_INT, from, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    void* both = from == MPI_PROC_NULL ? trial.input(few, MPI_INT) : trial.in_out(few, MPI_INT);
    MPI_Sendrecv_replace(both, few, MPI_INT, to, 0, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  });
}

TEST(Ignored, BuffersWithCountZero) {
  expect_same_as_on_host([](Trial& trial) {
    const void* out = trial.input(0, MPI_INT);
    void* in = trial.output(0, MPI_INT);
    MPI_Sendrecv(unreadable(), 0, MPI_INT, next_rank(), 0, in, 0, MPI_INT, previous_rank(), 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    MPI_Bcast(in, 0, MPI_INT, 0, MPI_COMM_WORLD);
    MPI_Allreduce(out, in, 0, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Alltoall(out, 0, MPI_INT, in, 0, MPI_INT, MPI_COMM_WORLD);
  });
}

TEST(Ignored, TheDisplacementOfAnEmptyBlock) {
  std::vector<int> counts(ranks(), 0);
  std::vector<int> displacements(ranks(), huge);
  counts[1] = few;
  displacements[1] = 0;
  expect_same_as_on_host([&](Trial& trial) {
    MPI_Gatherv(trial.input(few, MPI_INT), counts[rank()], MPI_INT, trial.output(few, MPI_INT), counts.data(),
                displacements.data(), MPI_INT, 0, MPI_COMM_WORLD);
  });
}

TEST(Ignored, InPlaceAtTheRootOfAnIntercommunicator) {
  SKIP_UNLESS(!is_open_mpi(), "Open MPI rejects it");
  expect_same_as_on_host([](Trial& trial) {
    const Communicator comm = Communicator::between_first_and_rest();
    if (rank() == 0) {
      MPI_Gather(MPI_IN_PLACE, 0, MPI_INT, trial.output(few * peers(comm), MPI_INT), few, MPI_INT, MPI_ROOT,
                 comm);
    } else {
      MPI_Gather(trial.input(few, MPI_INT), few, MPI_INT, nullptr, 0, MPI_INT, 0, comm);
    }
  });
}

}  // namespace
}  // namespace mpimedic::test
