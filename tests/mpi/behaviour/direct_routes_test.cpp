// The counts behind the speed of messages: context switches, bytes through the host, and what overlaps.
#include <algorithm>
#include <chrono>
#include <deque>
#include <optional>
#include <thread>

#include "mpi/behaviour/direct.hpp"

namespace mpimedic::test {
namespace {

using namespace std::chrono_literals;

constexpr int mebibyte = 1 << 20;

std::uint64_t on_all_together(std::uint64_t own) {
  MPI_Allreduce(MPI_IN_PLACE, &own, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
  return own;
}

// Rank 0 sends to rank 1, and all of it lies on one GPU.
class DirectRoutes : public Direct {
 protected:
  void SetUp() override {
    Direct::SetUp();
    pass(Message(0, medium, Memory::device, 0));
  }

  static std::deque<Message> messages(int count, int size) {
    std::deque<Message> all;
    for (int serial = 0; serial < count; ++serial) all.emplace_back(serial, size, Memory::device, 0);
    return all;
  }

  driver::Counters stream(const std::deque<Message>& all, bool sends, bool receives) const {
    const driver::Counters cost = cost_of([&] {
      std::vector<MPI_Request> requests;
      for (const Message& message : all) {
        if (receives) requests.push_back(post(message));
      }
      barrier();
      for (const Message& message : all) {
        if (sends) requests.push_back(start_send(message.out.data(), message.size, MPI_BYTE, 0, comm));
      }
      barrier();
      MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
    });
    for (const Message& message : all) EXPECT_TRUE(!receives || message.arrived());
    return cost;
  }
};

TEST_F(DirectRoutes, ASmallMessageNeedsNoContextSwitch) {
  for (const int size : {2, 3, 8, 1001, 16 << 10, (32 << 10) - 1}) {
    const Message message(1, size, Memory::device, 0);
    const driver::Counters cost = pass(message);
    EXPECT_TRUE(message.arrived());
    EXPECT_EQ(cost.compute_engine_uses, 0) << size;
    EXPECT_EQ(cost.waits, 2);
  }
}

TEST_F(DirectRoutes, AHaloOnASharedGpuNeedsNoContextSwitchAndOneWaitForItsReceives) {
  std::deque<Message> halo = messages(20, 512);
  for (int face = 0; face < 6; ++face) halo.emplace_back(20 + face, 32 << 10, Memory::device, 0);
  const driver::Counters cost = stream(halo, true, true);
  EXPECT_EQ(cost.compute_engine_uses, 0);
  // A receive that MPI is slow to finish may come in a batch of its own.
  EXPECT_LE(cost.waits, halo.size() + 6);
}

TEST_F(DirectRoutes, AStreamOfMediumMessagesSwitchesOnce) {
  const std::deque<Message> all = messages(24, mebibyte);
  const driver::Counters cost = stream(all, rank() == 0, rank() == 1);
  // A pause of the machine starts the count afresh.
  EXPECT_GE(on_all_together(cost.copies_on_device), all.size() / 2);
  EXPECT_LE(on_all_together(cost.context_switches), 1);
}

TEST_F(DirectRoutes, OfSeveralStreamsOnOneGpuOnlyOneGoesByIpc) {
  const std::deque<Message> all = messages(12, mebibyte);
  const driver::Counters cost = stream(all, true, true);
  EXPECT_LE(on_all_together(cost.context_switches), static_cast<std::uint64_t>(ranks()));
}

TEST_F(DirectRoutes, AnExchangeOfMediumMessagesIsNoStream) {
  const Message message(1, mebibyte, Memory::device, 0);
  for (int round = 0; round < 8; ++round) EXPECT_EQ(pass(message).compute_engine_uses, 0);
  EXPECT_TRUE(message.arrived());
}

// A receive into which no peer can copy: pool memory or, where there is none, two rows with a gap.
struct OutOfReach {
  static constexpr int gap = 8;

  explicit OutOfReach(int row) : row(row), out(Memory::pool, bytes()), in(Memory::pool, bytes() + gap) {
    out.write(outgoing(bytes()));
  }

  int bytes() const { return 2 * row; }

  driver::Counters pass(MPI_Comm comm) const {
    return cost_of([&] {
      MPI_Request receive = start_receive(in.data(), 1, strided(2, row, pitch, MPI_BYTE), 0, comm);
      MPI_Barrier(MPI_COMM_WORLD);
      MPI_Send(out.data(), 2 * row, MPI_BYTE, next_rank(), 0, comm);
      wait_for(receive);
    });
  }

  testing::AssertionResult arrived() const {
    const Bytes sent = incoming(bytes());
    const Bytes blanks = blank_bytes(in.origin() + pitch + row);
    Bytes expected(blanks.begin() + in.origin(), blanks.end());
    std::copy_n(sent.begin(), row, expected.begin());
    std::copy_n(sent.begin() + row, row, expected.begin() + pitch);
    return holds(in, expected);
  }

  int row;
  int pitch = driver::has(driver::Capability::pool_memory) ? row : row + gap;
  Buffer out, in;
};

TEST_F(DirectRoutes, WhatIpcCannotReachGoesThroughASpareBufferThatIsKeptAndThenFreed) {
  NEEDS(free_memory_query);
  const auto free_bytes = [] { return driver::runtime().free_bytes(); };
  const OutOfReach message(9 * mebibyte / 2 + 3);
  const std::size_t before = free_bytes();
  std::uint64_t allocations = 0;
  for (int round = 0; round < 4; ++round) {
    const driver::Counters cost = message.pass(comm);
    EXPECT_EQ(cost.bytes_to_host, 0);
    EXPECT_EQ(cost.bytes_on_device, 4 * message.row);
    allocations += cost.device_allocations;
  }
  EXPECT_TRUE(message.arrived());
  EXPECT_LT(allocations, 4);
  for (int tries = 0; tries < 1000 && free_bytes() < before; ++tries) std::this_thread::sleep_for(10ms);
  EXPECT_GE(free_bytes(), before);
}

TEST_F(DirectRoutes, MappedMemoryAndAShortStridedReceiveGoThroughASpareBuffer) {
  constexpr int size = 8 * mebibyte;
  const Message message(1, size, Memory::device, 0);
  std::optional<driver::MappedMemory> mapped;
  // To HIP each mapping is an allocation, and a buffer that spans several goes through the host.
  const std::size_t page = &driver::runtime() == &driver::hip() ? size : driver::MappedMemory::page_bytes;
  if (driver::has(driver::Capability::mapped_memory)) mapped.emplace(size, page);
  void* between = mapped ? mapped->data() : message.in.data();
  const Buffer with_holes(Memory::device, 2 * size + 4096);
  const Type rows = strided(size / 1024 + 2, 1024, 2048, MPI_BYTE);
  const driver::Counters cost = cost_of([&] {
    MPI_Request receive = start_receive(between, size, MPI_BYTE, 0, comm);
    barrier();
    send(message);
    wait_for(receive);
    receive = start_receive(with_holes.data(), 1, rows, 0, comm);
    barrier();
    MPI_Send(between, size, MPI_BYTE, next_rank(), 0, comm);
    EXPECT_EQ(received_bytes(wait_for(receive)), size);
  });
  EXPECT_EQ(cost.bytes_to_host, driver::has(driver::Capability::free_memory_query) ? 0 : size);

  Bytes packed = incoming(size, 1);
  MPI_Sendrecv_replace(packed.data(), size, MPI_BYTE, next_rank(), 0, previous_rank(), 0, MPI_COMM_WORLD,
                       MPI_STATUS_IGNORE);
  const Bytes image = with_holes.image();
  Bytes expected = blank_bytes(image.size());
  for (std::ptrdiff_t at = 0; at < size; at += 1024)
    std::copy_n(&packed[at], 1024, &expected[with_holes.origin() + 2 * at]);
  EXPECT_EQ(difference(image, expected), "");
}

TEST_F(DirectRoutes, AFullGpuGetsNoSpareBuffer) {
  NEEDS(free_memory_query);
  const OutOfReach message(11 * mebibyte / 2);
  const driver::Allocation ballast(Memory::device,
                                   driver::runtime().free_bytes() - std::size_t{40} * mebibyte);
  EXPECT_EQ(message.pass(comm).device_allocations, 0);
  EXPECT_TRUE(message.arrived());
}

TEST_F(DirectRoutes, WithoutIpcTheCopyInOverlapsTheCopyOut) {
  const driver::InjectedFailure refusal(driver::Role::open_shared, 1);
  for (const bool blocks : {true, false}) {
    constexpr int size = 12 * mebibyte + 5;
    const Message message(1, size, Memory::device, 0);
    std::uint64_t copies_in = 0;
    // Whether two processes run at once is up to the machine.
    for (int tries = 0; tries < 200 && copies_in < 4; ++tries) {
      const driver::Counters cost = cost_of([&] {
        if (rank() == 0) send(message);
        if (rank() == 1 && blocks) MPI_Recv(message.in.data(), size, MPI_BYTE, 0, 0, comm, MPI_STATUS_IGNORE);
        if (rank() == 1 && !blocks) wait_for(post(message));
      });
      copies_in = on_all_together(cost.copies_to_device);
      EXPECT_EQ(on_all_together(cost.bytes_to_device), size);
    }
    EXPECT_GE(copies_in, 4);
    EXPECT_TRUE(rank() != 1 || message.arrived());
  }
}

TEST_F(DirectRoutes, AFailureBetweenTwoPiecesIsMadeUpFor) {
  for (const driver::Role role : {driver::Role::copy, driver::Role::wait, driver::Role::poll}) {
    for (int nth = 1; nth <= 4; ++nth) {
      const Message message(nth, 3 * mebibyte / 2, Memory::device, 0);
      const driver::InjectedFailure failure(role, nth, driver::Fault::passing);
      pass(message);
      driver::end_failures();
      EXPECT_TRUE(message.arrived()) << driver::runtime().call_for(role) << nth;
    }
  }
}

// ROMIO's requests are of this kind. They advance only in a call on themselves, and a message may wait for
// one.
TEST_F(DirectRoutes, AWaitWithAGeneralisedRequestGoesToMpiAtOnce) {
  const std::deque<Message> all = messages(2, few);
  std::array requests{post(all[0]), post(all[1]), MPI_Request{}};
  MPI_Grequest_start([](void*, MPI_Status*) { return int{MPI_SUCCESS}; },
                     [](void*) { return int{MPI_SUCCESS}; }, [](void*, int) { return int{MPI_SUCCESS}; },
                     nullptr, &requests[2]);
  MPI_Grequest_complete(requests[2]);
  barrier();
  send(all[0]);
  if (rank() == 0) std::this_thread::sleep_for(50ms);
  send(all[1]);
  MPI_Request first = requests[0];
  bool was_early = false;
  // MPI's wait sets the handle to null.
  WriteLog::at_write(1, [&] { was_early = requests[0] == first; });
  MPI_Waitall(3, requests.data(), MPI_STATUSES_IGNORE);
  EXPECT_FALSE(was_early);
  for (const Message& message : all) EXPECT_TRUE(message.arrived());
}

// The last message is sent only once the first is on the receiver's GPU, or after a long time.
TEST_F(DirectRoutes, AReceiveIsCopiedWhileItsWaitGoesOn) {
  for (const int size : {64, 200'000}) {
    const std::deque<Message> all = messages(2, size);
    int came_early = 0;
    if (rank() == 0) {
      MPI_Request word = MPI_REQUEST_NULL;
      MPI_Irecv(nullptr, 0, MPI_BYTE, 1, 1, MPI_COMM_WORLD, &word);
      send(all[0]);
      for (const double end = MPI_Wtime() + 10; came_early == 0 && MPI_Wtime() < end;)
        MPI_Test(&word, &came_early, MPI_STATUS_IGNORE);
      send(all[1]);
      wait_for(word);
      EXPECT_EQ(came_early, 1);
    } else if (rank() == 1) {
      std::array requests{post(all[0]), post(all[1])};
      WriteLog::at_write(1, [] { MPI_Send(nullptr, 0, MPI_BYTE, 0, 1, MPI_COMM_WORLD); });
      std::array<MPI_Status, 2> statuses{};
      MPI_Waitall(2, requests.data(), statuses.data());
      EXPECT_EQ(received_bytes(statuses[0]), size);
      for (const Message& message : all) EXPECT_TRUE(message.arrived());
    }
  }
}

}  // namespace
}  // namespace mpimedic::test
