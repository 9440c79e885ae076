// Rules 4 and 8: what staging costs, in the simulator's counts of calls, bytes and pinned memory.
#include <array>
#include <cstdlib>
#include <deque>

#include "mpi/behaviour/cost.hpp"
#include "mpi/behaviour/ring.hpp"
#include "record/settings.hpp"

namespace mpimedic::test {
namespace {

TEST(Cost, OneFaceOfACubeMovesOneFace) {
  NEEDS_SIMULATOR();
  constexpr int edge = 192;
  constexpr std::size_t face_bytes = sizeof(double) * edge * edge;
  const driver::Allocation cube(Memory::device, face_bytes * edge);

  const auto face = [](int axis, int plane) {
    constexpr std::array sizes{edge, edge, edge};
    std::array parts = sizes;
    std::array starts{0, 0, 0};
    parts[axis] = 1;
    starts[axis] = plane;
    return Type::make(MPI_Type_create_subarray, 3, sizes.data(), parts.data(), starts.data(), MPI_ORDER_C,
                      MPI_DOUBLE);
  };
  for (const Type& type : {face(0, 1), face(1, 1), face(2, 1), strided(edge * edge, 1, edge, MPI_DOUBLE)}) {
    const Exchange exchange(face_bytes, 0, Memory::host);
    const auto through_the_cube = [&] {
      MPI_Sendrecv(exchange.out.data(), face_bytes, MPI_BYTE, 0, 0, cube.data(), 1, type, 0, 0, MPI_COMM_SELF,
                   MPI_STATUS_IGNORE);
      MPI_Sendrecv(cube.data(), 1, type, next_rank(), 0, exchange.in.data(), face_bytes, MPI_BYTE,
                   previous_rank(), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    };
    const driver::Counters cost = cost_of(through_the_cube);
    EXPECT_TRUE(exchange.arrived());
    EXPECT_EQ(cost.bytes_to_device, face_bytes);
    EXPECT_EQ(cost.bytes_to_host, face_bytes);
    EXPECT_LE(cost.copies, 4);
    EXPECT_LT(cost.calls, edge / 2)
        << "with the set-up of a first message, and still far from one for each row";
  }
}

TEST(Cost, AShortMessageMovesOnlyItself) {
  NEEDS_SIMULATOR();
  const Exchange exchange(few, 0, Memory::host);
  const Buffer in(Memory::device, many);
  const driver::Counters cost = cost_of([&] {
    MPI_Request receive = start_receive(in.data(), many, MPI_BYTE);
    wait_for(exchange.start_send());
    wait_for(receive);
  });
  EXPECT_EQ(cost.bytes_to_device, few);
  EXPECT_EQ(cost.bytes_to_host, 0);
}

TEST(Cost, ALargeCollectiveReadsOnlyTheEndOfItsReceiveBuffer) {
  NEEDS_SIMULATOR();
  constexpr int size = 2 << 20;
  const Buffer data(Memory::device, size);
  const driver::Counters cost = cost_of([&] { MPI_Bcast(data.data(), size, MPI_BYTE, 0, MPI_COMM_WORLD); });
  EXPECT_LE(cost.bytes_to_host, rank() == 0 ? size : 300);
}

TEST(Cost, TheGapsOfAVCollectiveAreNotMoved) {
  NEEDS_SIMULATOR();
  const std::vector<int> counts(ranks(), few);
  std::vector<int> displacements(ranks());
  for (int peer = 0; peer < ranks(); ++peer) displacements[peer] = peer * many;
  const Buffer out(Memory::device, std::size_t{many} * ranks());
  const Buffer in(Memory::device, std::size_t{many} * ranks());
  const driver::Counters cost = cost_of([&] {
    MPI_Alltoallv(out.data(), counts.data(), displacements.data(), MPI_BYTE, in.data(), counts.data(),
                  displacements.data(), MPI_BYTE, MPI_COMM_WORLD);
  });
  EXPECT_LE(cost.bytes_to_host, 2 * few * ranks()) << "what it sends, and what it will compare";
  EXPECT_LE(cost.bytes_to_device, few * ranks());
}

TEST(Cost, HostAndPinnedBuffersAreNotCopied) {
  NEEDS_SIMULATOR();
  for (const Memory memory : {Memory::host, Memory::pinned}) {
    const Exchange exchange(many, 0, memory);
    EXPECT_EQ(cost_of([&] { exchange.run(); }).copies, 0) << name_of(memory);
  }
}

TEST(Cost, PinnedMemoryIsReused) {
  NEEDS_SIMULATOR();
  const Exchange exchange(4 * many);
  exchange.run();
  const driver::Counters cost = cost_of([&] {
    for (int i = 0; i < 20; ++i) exchange.run();
  });
  EXPECT_LE(cost.pinnings, 1) << "the receiver's block, at the first message that goes directly";
}

// This suite's messages are staged, since a direct one may take fewer copies or another block.
TEST(Warm, AMessageCostsOneCopyAndOneWaitOnEachSideAndNoAllocation) {
  NEEDS_SIMULATOR();
  const Buffer out(Memory::device, std::size_t{8} * many);
  const Buffer in(Memory::device, std::size_t{8} * many);
  for (const Type& type : {Type(MPI_DOUBLE), strided(many / 8, 1, 8, MPI_DOUBLE)}) {
    std::array<MPI_Request, 2> persistent{};
    MPI_Recv_init(in.data(), 1, type, previous_rank(), 0, MPI_COMM_WORLD, &persistent[0]);
    MPI_Send_init(out.data(), 1, type, next_rank(), 0, MPI_COMM_WORLD, &persistent[1]);
    const std::array<std::function<void()>, 3> ways{
        [&] {
          MPI_Sendrecv(out.data(), 1, type, next_rank(), 0, in.data(), 1, type, previous_rank(), 0,
                       MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        },
        [&] {
          MPI_Request receive = start_receive(in.data(), 1, type);
          std::array requests{receive, start_send(out.data(), 1, type)};
          MPI_Waitall(2, requests.data(), MPI_STATUSES_IGNORE);
        },
        [&] {
          MPI_Startall(2, persistent.data());
          MPI_Waitall(2, persistent.data(), MPI_STATUSES_IGNORE);
        }};
    // Whether a send completes at once is up to MPI, so warming up must have had more requests alive.
    std::vector<MPI_Request> spare(4);
    for (MPI_Request& request : spare)
      MPI_Recv_init(in.data(), 1, type, previous_rank(), 0, MPI_COMM_WORLD, &request);
    for (MPI_Request& request : spare) MPI_Request_free(&request);
    for (const std::function<void()>& way : ways) {
      way();
      const std::uint64_t allocations = guard_allocations();
      const driver::Counters cost = cost_of(way);
      EXPECT_EQ(guard_allocations(), allocations);
      EXPECT_EQ(cost.allocations, 0);
      EXPECT_EQ(cost.copies_to_host, 1);
      EXPECT_EQ(cost.copies_to_device, 1);
      EXPECT_EQ(cost.waits, 2);
    }
    for (MPI_Request& request : persistent) MPI_Request_free(&request);
  }
}

TEST(Warm, AHostMessageCostsNoAllocationAndAtMostOneQuery) {
  NEEDS_SIMULATOR();
  driver::start();
  std::array<char, few> on_stack{};
  std::vector<char> mapped(std::size_t{64} << 20);
  for (const auto& [data, queries] : {std::pair(on_stack.data(), 0), std::pair(mapped.data(), 2)}) {
    const auto pass = [data = data] {
      MPI_Request receive = start_receive(data, 8, MPI_BYTE);
      MPI_Send(data + 8, 8, MPI_BYTE, next_rank(), 0, MPI_COMM_WORLD);
      wait_for(receive);
    };
    pass();
    const std::uint64_t allocations = guard_allocations();
    EXPECT_LE(cost_of(pass).calls, queries);
    EXPECT_EQ(guard_allocations(), allocations);
  }
}

TEST(Warm, BlocksArePinnedAfterAReset) {
  NEEDS_SIMULATOR();
  Exchange(many).run();
  driver::reset(0);
  ASSERT_EQ(driver::counters().pinned_bytes == 0, driver::has(driver::Capability::contexts));
  const Exchange exchange(many);
  for (int round = 0; round < 2; ++round) exchange.run();
  EXPECT_GE(driver::counters().pinned_bytes, 2 * many);
  EXPECT_TRUE(exchange.arrived());
}

// The control for counting allocations.
TEST(Warm, IsNotTheFirstUseOfADatatype) {
  NEEDS_SIMULATOR();
  const Buffer out(Memory::device, many);
  const std::uint64_t allocations = guard_allocations();

  int position = 0;
  std::array<char, few> packed{};
  MPI_Pack(out.data(), 1, strided(few, 1, 3, MPI_BYTE), packed.data(), few, &position, MPI_COMM_WORLD);
  EXPECT_GT(guard_allocations(), allocations);
}

TEST(Cost, StartallAndWaitallEachWaitOnceForAllTheirCopies) {
  NEEDS_SIMULATOR();
  constexpr int neighbours = 26;
  std::deque<Exchange> exchanges;
  std::vector<MPI_Request> requests;
  for (int tag = 0; tag < neighbours; ++tag) {
    const Exchange& exchange = exchanges.emplace_back(few + tag, tag);
    MPI_Recv_init(exchange.in.data(), exchange.size, MPI_BYTE, previous_rank(), tag, MPI_COMM_WORLD,
                  &requests.emplace_back());
    MPI_Send_init(exchange.out.data(), exchange.size, MPI_BYTE, next_rank(), tag, MPI_COMM_WORLD,
                  &requests.emplace_back());
  }
  for (const driver::Counters& cost :
       {cost_of([&] { MPI_Startall(2 * neighbours, requests.data()); }),
        cost_of([&] { MPI_Waitall(2 * neighbours, requests.data(), MPI_STATUSES_IGNORE); })}) {
    EXPECT_LE(cost.copies, neighbours);
    EXPECT_EQ(cost.waits, 1);
  }
  for (const Exchange& exchange : exchanges) EXPECT_TRUE(exchange.arrived());
  for (MPI_Request& request : requests) MPI_Request_free(&request);
}

// The kernel is loaded on the side, and a message that MPI is slow to finish splits the batch.
TEST(Warm, OneKernelDeliversTheSmallReceivesOfAWait) {
  NEEDS_SIMULATOR();
  NEEDS(kernels);
  std::deque<Exchange> halo;
  for (int tag = 0; tag < 26; ++tag) halo.emplace_back(512, tag);
  driver::Counters cost{};
  for (int tries = 0; tries < 200 && !on_all_ranks(cost.kernel_launches == 1 && cost.copies == 0); ++tries) {
    std::vector<MPI_Request> requests;
    requests.reserve(2 * halo.size());
    for (const Exchange& exchange : halo) requests.push_back(exchange.start_receive());
    for (const Exchange& exchange : halo) requests.push_back(exchange.start_send());
    MPI_Barrier(MPI_COMM_WORLD);
    cost = cost_of(
        [&] { MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE); });
  }
  EXPECT_EQ(cost.kernel_launches, 1);
  EXPECT_EQ(cost.copies, 0);
  EXPECT_EQ(cost.waits, 1);
  for (const Exchange& exchange : halo) EXPECT_TRUE(exchange.arrived());
}

// This suite has a launch of its own, which sets the limit.
// The receiver's blocks are more than the sender may pin, and each is needed again in the next round.
TEST(LowPinnedLimit, ACycleOfMessagesPinsNothingAfterItsFirstRound) {
  NEEDS_SIMULATOR();
  constexpr int size = 512 << 10;
  std::deque<Exchange> exchanges;
  for (int serial = 0; serial < 6; ++serial) exchanges.emplace_back(size, serial);
  const auto round = [&] {
    std::vector<MPI_Request> receives;
    for (const Exchange& exchange : exchanges) {
      if (rank() == 1) receives.push_back(exchange.start_receive());
    }
    MPI_Barrier(MPI_COMM_WORLD);
    for (const Exchange& exchange : exchanges) {
      if (rank() == 0) wait_for(exchange.start_send());
    }
    MPI_Waitall(static_cast<int>(receives.size()), receives.data(), MPI_STATUSES_IGNORE);
  };
  round();
  for (int later = 0; later < 3; ++later) EXPECT_EQ(cost_of(round).pinnings, 0);
  for (const Exchange& exchange : exchanges) EXPECT_TRUE(rank() != 1 || exchange.arrived());
}

TEST(LowPinnedLimit, MoreInFlightThanTheLimitUsesPageableMemory) {
  const char* setting = std::getenv(record::variable::pinned_limit);
  const int limit = static_cast<int>(record::parse_size(setting == nullptr ? "" : setting).value_or(0));
  ASSERT_GT(limit, 0);

  std::deque<Exchange> exchanges;
  std::vector<MPI_Request> requests;
  for (const int size : {few, limit / 4, limit / 4, limit / 2, 2 * limit, few}) {
    const Exchange& exchange = exchanges.emplace_back(size, exchanges.size());
    requests.push_back(exchange.start_receive());
    requests.push_back(exchange.start_send());
  }
  MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
  for (const Exchange& exchange : exchanges) EXPECT_TRUE(exchange.arrived());

  NEEDS_SIMULATOR();
  EXPECT_GT(driver::counters().peak_pinned_bytes, 0);
  // One for each transfer in flight.
  const std::size_t bounce_buffers =
      driver::has(driver::Capability::pageable_copies) ? 0 : exchanges.size() * (256 << 10);
  EXPECT_LE(driver::counters().peak_pinned_bytes, limit + bounce_buffers);
}

}  // namespace
}  // namespace mpimedic::test
