// Datatypes of many small blocks, which one kernel packs where the back end has one.
#include <algorithm>

#include "mpi/behaviour/cost.hpp"
#include "mpi/behaviour/ring.hpp"

namespace mpimedic::test {
namespace {

// No three blocks are evenly spaced, and they do not ascend.
Type scattered_blocks(int blocks, MPI_Datatype element) {
  std::vector<int> lengths(blocks), starts(blocks);
  for (int i = 0; i < blocks; ++i) {
    lengths[i] = 1 + i % 3;
    starts[i] = (i ^ 1) * 6 + i * i % 3;
  }
  return Type::make(MPI_Type_indexed, blocks, lengths.data(), starts.data(), element);
}

TEST(Irregular, WholeAndShortMessagesWriteOnlyTheirBytes) {
  for (const Type& type :
       {scattered_blocks(80, MPI_CHAR), scattered_blocks(80, MPI_DOUBLE), strided(80, 1, -3, MPI_INT)}) {
    const int bytes = 2 * size_of(type);
    expect_same_as_on_host([&](Trial& trial) {
      pass_on(trial, 2, type, bytes, MPI_BYTE);
      pass_on(trial, bytes, MPI_BYTE, 2, type);
      pass_on(trial, 1, type, 2, type);
    });
  }
}

TEST(Irregular, AMessageBetweenGpusIsStagedUnlessAKernelPacksIt) {
  NEEDS_SIMULATOR();
  SKIP_UNLESS(!driver::has(driver::Capability::kernels), "the next test counts the kernels");
  const Type type = scattered_blocks(5000, MPI_DOUBLE);
  Buffer out(Memory::device, span_of({1, 0, type}));
  const Buffer in(Memory::device, span_of({1, 0, type}), 1);
  fill(out, {1, 0, type}, 1);
  MPI_Request receive = start_receive(in.data(), 1, type);
  MPI_Barrier(MPI_COMM_WORLD);
  const driver::Counters cost = cost_of([&] {
    wait_for(start_send(out.data(), 1, type));
    wait_for(receive);
  });
  EXPECT_EQ(difference(in.image(), out.image()), "");
  EXPECT_EQ(in.needless_write(), "");
  EXPECT_GE(cost.bytes_to_host, size_of(type));
  EXPECT_EQ(cost.bytes_to_device, size_of(type));
  EXPECT_EQ(cost.bytes_on_device + cost.kernel_launches, 0);
}

// After a reset of the device, which other tests make, staged memory may no longer be pinned.
TEST(FreshProcess, AnIrregularMessageCostsOneKernelAndOneWaitOnEachSide) {
  NEEDS_SIMULATOR();
  NEEDS(kernels);
  const Type type = scattered_blocks(5000, MPI_DOUBLE);
  Buffer out(Memory::device, span_of({1, 0, type}));
  const Buffer in(Memory::device, span_of({1, 0, type}));
  fill(out, {1, 0, type}, 1);
  const auto exchange = [&] {
    MPI_Sendrecv(out.data(), 1, type, next_rank(), 0, in.data(), 1, type, previous_rank(), 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
  };
  // The kernel is loaded beside the first messages. A direct one goes one of two ways, by a race, and each
  // has a first time.
  for (int tries = 0; tries < 1000 && !on_all_ranks(cost_of(exchange).kernel_launches == 2);) ++tries;
  const driver::Counters cost = std::ranges::min({cost_of(exchange), cost_of(exchange), cost_of(exchange)},
                                                 {}, &driver::Counters::calls);
  EXPECT_EQ(difference(in.image(), out.image()), "");
  EXPECT_EQ(cost.kernel_launches, 2);
  EXPECT_EQ(cost.waits, 2);
  EXPECT_EQ(cost.copies, 0);
  EXPECT_EQ(cost.allocations, 0);
  EXPECT_TRUE(cost.bytes_to_host == 0 || std::cmp_equal(cost.bytes_to_host, size_of(type)))
      << "all of it stays on the GPU, or none";
  EXPECT_LE(cost.calls, 70);
}

}  // namespace
}  // namespace mpimedic::test
