// A direct message is never lost, and never reported where it has not arrived.
#include <array>
#include <thread>

#include "mpi/behaviour/direct.hpp"
#include "mpi/behaviour/errors.hpp"
#include "mpi/support/unguarded.hpp"

namespace mpimedic::test {
namespace {

// MPICH 4 and Intel MPI raise the error of a wait on the world.
class DirectWithFaults : public Direct {
 protected:
  void SetUp() override {
    Direct::SetUp();
    for (MPI_Comm each : {static_cast<MPI_Comm>(comm), MPI_COMM_WORLD})
      MPI_Comm_set_errhandler(each, MPI_ERRORS_RETURN);
  }
  void TearDown() override { MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL); }

  static void expect_out_of_step(int result) {
    EXPECT_EQ(error_class(result), MPI_ERR_UNSUPPORTED_OPERATION);
  }

  Communicator fresh() const { return Communicator::duplicate(comm); }
};

// The message goes into the first buffer, and its token to the second receive.
TEST_F(DirectWithFaults, ASendThatBypassesTheGuardFailsBothReceivesInEitherOrder) {
  const auto bypass = reinterpret_cast<decltype(&MPI_Send)>(unguarded_function("PMPI_Send"));
  const Type every_other = strided(medium / 2, 1, 2, MPI_BYTE);
  for (const Memory memory : {Memory::host, Memory::device}) {
    for (const int bypassed_bytes : {0, 4, 32}) {
      for (const int first : {0, 1}) {
        const Communicator channel = fresh();
        const std::array messages{Message(1), Message(2, medium, memory)};
        std::array receives{start_receive(messages[0].in.data(), medium, MPI_BYTE, 0, channel),
                            bypassed_bytes == 4
                                ? start_receive(messages[1].in.data(), 1, every_other, 0, channel)
                                : start_receive(messages[1].in.data(), medium, MPI_BYTE, 0, channel)};
        barrier();
        bypass(Bytes(32).data(), bypassed_bytes, MPI_BYTE, next_rank(), 0, channel);
        MPI_Send(messages[0].out.data(), medium, MPI_BYTE, next_rank(), 0, channel);
        barrier();
        for (const int which : {first, 1 - first})
          expect_out_of_step(MPI_Wait(&receives.at(which), MPI_STATUS_IGNORE));
      }
    }
  }
}

TEST_F(DirectWithFaults, ABlockingHostReceiveThatGetsATokenFails) {
  const auto bypass = reinterpret_cast<decltype(&MPI_Send)>(unguarded_function("PMPI_Send"));
  const Message message(1);
  MPI_Request receive = post(message);
  barrier();
  bypass(nullptr, 0, MPI_BYTE, next_rank(), 0, comm);
  send(message);
  barrier();
  expect_out_of_step(MPI_Wait(&receive, MPI_STATUS_IGNORE));
  expect_out_of_step(
      MPI_Recv(Bytes(medium).data(), medium, MPI_BYTE, previous_rank(), 0, comm, MPI_STATUS_IGNORE));
}

// The first message goes into the second buffer, and its token to the first receive.
TEST_F(DirectWithFaults, AReceiveThatBypassesTheGuardLetsNoLaterOneSucceedWithoutData) {
  const auto bypass = reinterpret_cast<decltype(&MPI_Recv)>(unguarded_function("PMPI_Recv"));
  for (const Memory memory : {Memory::host, Memory::device}) {
    const Communicator channel = fresh();
    int number = 0;
    MPI_Request sent = start_send(&medium, 1, MPI_INT, 0, channel);
    bypass(&number, 1, MPI_INT, previous_rank(), 0, channel, MPI_STATUS_IGNORE);
    wait_for(sent);
    const std::array messages{Message(1, medium, memory), Message(2)};
    std::array<MPI_Request, 2> receives{};
    for (int i = 0; i < 2; ++i)
      receives.at(i) = start_receive(messages.at(i).in.data(), medium, MPI_BYTE, 0, channel);
    barrier();
    MPI_Send(messages[1].out.data(), medium, MPI_BYTE, next_rank(), 0, channel);
    MPI_Send(outgoing(few).data(), few, MPI_BYTE, next_rank(), 0, channel);
    for (MPI_Request& receive : receives) expect_out_of_step(MPI_Wait(&receive, MPI_STATUS_IGNORE));
  }
}

TEST_F(DirectWithFaults, AMessageOfATokensSizeIsNotTakenForOne) {
  const std::array messages{Message(1, 32, Memory::host), Message(2, 32), Message(3),
                            Message(4, 32, Memory::host)};
  std::vector<MPI_Request> receives;
  receives.reserve(messages.size());
  for (const Message& message : messages) receives.push_back(post(message));
  barrier();
  for (const Message& message : messages) send(message);
  EXPECT_EQ(MPI_Waitall(4, receives.data(), MPI_STATUSES_IGNORE), MPI_SUCCESS);
  for (const Message& message : messages) EXPECT_TRUE(message.arrived());
}

// The message is sent while the error handler lingers.
TEST_F(DirectWithFaults, AReceiveThatIsRejectedLeavesItsMessageToTheNext) {
  using namespace std::chrono_literals;
  ASSERT_TRUE(goes_direct());
  MPI_Datatype uncommitted = MPI_DATATYPE_NULL;
  MPI_Type_contiguous(medium, MPI_BYTE, &uncommitted);
  const Message message(1);
  const Buffer rejected(Memory::device, medium, 1);
  barrier();
  if (rank() == 0) std::this_thread::sleep_for(10ms), send(message);
  if (rank() == 1) {
    const ErrorRecorder errors(comm, [] { std::this_thread::sleep_for(30ms); });
    MPI_Recv(rejected.data(), 1, uncommitted, 0, 0, comm, MPI_STATUS_IGNORE);
    MPI_Recv(message.in.data(), medium, MPI_BYTE, 0, 0, comm, MPI_STATUS_IGNORE);
    EXPECT_EQ(errors.classes(), std::vector<int>{MPI_ERR_TYPE});
    EXPECT_TRUE(message.arrived());
    EXPECT_TRUE(is_untouched(rejected));
  }
  MPI_Type_free(&uncommitted);
}

// Rank 0 sends directly to the receive that rank 1's failed call has started.
TEST_F(DirectWithFaults, AStartallThatFailsCanBeRepeatedAndLosesNoMessage) {
  const Message message(1);
  ASSERT_TRUE(goes_direct());
  std::array<MPI_Request, 2> requests{};
  MPI_Recv_init(message.in.data(), medium, MPI_BYTE, previous_rank(), 0, comm, &requests[0]);
  MPI_Send_init(message.out.data(), medium, MPI_BYTE, next_rank(), 0, comm, &requests[1]);
  if (rank() == 1) {
    const driver::InjectedFailure failure(driver::Role::copy, 1);
    EXPECT_NE(MPI_Startall(2, requests.data()), MPI_SUCCESS);
  }
  barrier();
  if (rank() != 1) {
    const driver::Counters cost = cost_of([&] { MPI_Startall(2, requests.data()); });
    EXPECT_TRUE(rank() != 0 || cost.bytes_on_device == medium);
  }
  barrier();
  EXPECT_TRUE(rank() != 1 || MPI_Startall(2, requests.data()) == MPI_SUCCESS);
  EXPECT_EQ(MPI_Waitall(2, requests.data(), MPI_STATUSES_IGNORE), MPI_SUCCESS);
  EXPECT_TRUE(message.arrived());
  for (MPI_Request& request : requests) MPI_Request_free(&request);
}

TEST_F(DirectWithFaults, AnExchangeWhoseSendFailsDeliversOrLeavesTheMessageThatCameForIt) {
  const std::array messages{Message(1), Message(2)};
  ASSERT_TRUE(goes_direct());
  const auto receive = [&](const Message& message) {
    EXPECT_EQ(MPI_Recv(message.in.data(), medium, MPI_BYTE, 0, 0, comm, MPI_STATUS_IGNORE), MPI_SUCCESS);
  };
  barrier();
  if (rank() == 0) send(messages[0]), send(messages[1]);
  if (rank() != 1) return;
  {
    const driver::FailedCopy failure;
    EXPECT_NE(MPI_Sendrecv(messages[0].out.data(), medium, MPI_BYTE, 0, 1, messages[0].in.data(), medium,
                           MPI_BYTE, 0, 0, comm, MPI_STATUS_IGNORE),
              MPI_SUCCESS);
  }
  if (is_untouched(messages[0].in)) receive(messages[0]);
  receive(messages[1]);
  for (const Message& message : messages) EXPECT_TRUE(message.arrived());
}

TEST_F(Direct, TheErrorOfABlockingReceiveGoesToItsOwnCommunicator) {
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  const Message message(1, 2 * medium);
  if (rank() == 0) send(message);
  if (rank() != 1) return;
  EXPECT_EQ(error_class(MPI_Recv(message.in.data(), 2 * medium - 8, MPI_BYTE, 0, 0, comm, MPI_STATUS_IGNORE)),
            MPI_ERR_TRUNCATE);
  MPI_Errhandler worlds = MPI_ERRHANDLER_NULL;
  MPI_Comm_get_errhandler(MPI_COMM_WORLD, &worlds);
  EXPECT_EQ(worlds, MPI_ERRORS_ARE_FATAL);
}

}  // namespace
}  // namespace mpimedic::test
