// What the tests of direct messages share. A receive is posted before a barrier, so its send finds the offer.
#pragma once

#include "mpi/behaviour/cost.hpp"
#include "mpi/behaviour/ring.hpp"

namespace mpimedic::test {

inline constexpr int medium = 40'000;
inline constexpr int large_for_one_gpu = 4 << 20;

inline int received_bytes(const MPI_Status& status) {
  int bytes = 0;
  MPI_Get_count(&status, MPI_BYTE, &bytes);
  return bytes;
}

// Each test has channels of its own. Messages go from one GPU to the other, and so by IPC, which the
// simulator counts.
class Direct : public testing::Test {
 protected:
  void SetUp() override {
    NEEDS_SIMULATOR();
    ASSERT_EQ(driver::device_count(), 2);
  }

  struct Message {
    explicit Message(int serial, int size = medium, Memory memory = Memory::device, int in_device = 1)
        : serial(serial), size(size), out(memory, size), in(memory, size, in_device) {
      out.write(outgoing(size, serial));
    }
    testing::AssertionResult arrived() const { return holds(in, incoming(size, serial)); }

    int serial, size;
    Buffer out, in;
  };

  // All have tag 0.
  MPI_Request post(const Message& message) const {
    return start_receive(message.in.data(), message.size, MPI_BYTE, 0, comm);
  }
  void send(const Message& message) const {
    MPI_Send(message.out.data(), message.size, MPI_BYTE, next_rank(), 0, comm);
  }
  static void barrier() { MPI_Barrier(MPI_COMM_WORLD); }

  driver::Counters pass(const Message& message) const {
    return cost_of([&] {
      MPI_Request receive = post(message);
      barrier();
      send(message);
      EXPECT_EQ(received_bytes(wait_for(receive)), message.size);
    });
  }

  // That a message arrives, and whether by IPC.
  bool goes_direct(int serial = 99) const {
    const Message message(serial);
    const bool direct = pass(message).bytes_on_device == medium;
    EXPECT_TRUE(message.arrived());
    return direct;
  }

  const Communicator comm = Communicator::duplicate(MPI_COMM_WORLD);
};

}  // namespace mpimedic::test
