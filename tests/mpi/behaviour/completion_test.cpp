// Rule 6: data is on the device when any completion call reports its request.
#include <algorithm>
#include <array>
#include <deque>

#include "mpi/behaviour/ring.hpp"
#include "mpi/support/completion.hpp"

namespace mpimedic::test {
namespace {

class EachCompletionCall : public testing::TestWithParam<Completion> {};

// Receives of messages that are shorter than their buffers, so that delivery depends on the status.
// Among them are sends and null requests.
void expect_delivery_on_report(Completion call, Statuses statuses, bool persistent) {
  const Type holes = ints_with_holes();
  expect_same_as_on_host([&](Trial& trial) {
    constexpr std::array counts{few, many / 3, 1};
    Requests requests(trial);
    for (int tag = 0; tag < 3; ++tag) {
      requests.add(start_send(trial.input(counts[tag], holes), counts[tag], holes, tag));
      requests.add(MPI_REQUEST_NULL);
      void* in = trial.output(counts[tag] + 2, holes);
      MPI_Request receive = MPI_REQUEST_NULL;
      (persistent ? MPI_Recv_init : MPI_Irecv)(in, counts[tag] + 2, holes, previous_rank(), tag,
                                               MPI_COMM_WORLD, &receive);
      if (persistent) MPI_Start(&receive);
      requests.add_receive(receive, in, holes);
    }
    requests.complete(call, statuses);
  });
}

TEST_P(EachCompletionCall, Delivers) { expect_delivery_on_report(GetParam(), Statuses::wanted, false); }
TEST_P(EachCompletionCall, DeliversWithoutStatuses) {
  expect_delivery_on_report(GetParam(), Statuses::ignored, false);
}
TEST_P(EachCompletionCall, DeliversAPersistentReceive) {
  expect_delivery_on_report(GetParam(), Statuses::wanted, true);
}

// MPI gives sends that finished at once one shared handle.
TEST_P(EachCompletionCall, CopesWithEqualHandles) {
  expect_same_as_on_host([](Trial& trial) {
    Requests requests(trial);
    for (int tag = 0; tag < 5; ++tag) requests.add(start_send(trial.input(2, MPI_INT), 2, MPI_INT, tag));
    MPI_Barrier(MPI_COMM_WORLD);
    for (int tag = 0; tag < 5; ++tag) {
      void* in = trial.output(3, MPI_INT);
      requests.add_receive(start_receive(in, 3, MPI_INT, tag), in, MPI_INT);
    }
    requests.complete(GetParam(), Statuses::wanted);
  });
}

INSTANTIATE_TEST_SUITE_P(Completion, EachCompletionCall, testing::ValuesIn(completion_calls()),
                         [](const auto& call) { return name_of(call.param); });

TEST(Completion, AnUnfinishedReceiveIsNotReportedOrWritten) {
  const Exchange exchange(few);
  MPI_Request receive = exchange.start_receive();
  std::array<int, 5> done{};
  int index = 0;
  MPI_Test(&receive, &done[0], MPI_STATUS_IGNORE);
  MPI_Testall(1, &receive, &done[1], MPI_STATUSES_IGNORE);
  MPI_Testany(1, &receive, &index, &done[2], MPI_STATUS_IGNORE);
  MPI_Testsome(1, &receive, &done[3], &index, MPI_STATUSES_IGNORE);
  MPI_Request_get_status(receive, &done[4], MPI_STATUS_IGNORE);
  EXPECT_EQ(std::ranges::count(done, 0), 5);
  EXPECT_TRUE(is_untouched(exchange.in));

  MPI_Barrier(MPI_COMM_WORLD);
  wait_for(exchange.start_send());
  wait_for(receive);
  EXPECT_TRUE(exchange.arrived());
}

TEST(Completion, AFailedTestallLosesNothing) {
  const Exchange early(few, 1);
  const Exchange late(few, 2);
  std::array requests{early.start_receive(), late.start_receive()};
  wait_for(early.start_send());
  MPI_Barrier(MPI_COMM_WORLD);
  int done = 0;
  MPI_Testall(2, requests.data(), &done, MPI_STATUSES_IGNORE);
  EXPECT_FALSE(done);

  MPI_Barrier(MPI_COMM_WORLD);
  wait_for(late.start_send());
  MPI_Waitall(2, requests.data(), MPI_STATUSES_IGNORE);
  EXPECT_TRUE(early.arrived());
  EXPECT_TRUE(late.arrived());
}

TEST(Completion, WaitAfterGetStatusDoesNotDeliverAgain) {
  Exchange exchange(few);
  MPI_Request receive = exchange.start_receive();
  wait_for(exchange.start_send());
  for (int done = 0; done == 0;) MPI_Request_get_status(receive, &done, MPI_STATUS_IGNORE);
  EXPECT_TRUE(exchange.arrived());
  exchange.in.write(outgoing(few, 1));
  wait_for(receive);
  EXPECT_TRUE(holds(exchange.in, outgoing(few, 1)));
}

TEST(Completion, AHostRequestMayGetTheHandleOfAFinishedGpuRequest) {
  Exchange on_gpu(few);
  for (const Memory memory : {Memory::device, Memory::host}) {
    const Exchange later(few, 1, memory);
    MPI_Request receive = on_gpu.start_receive();
    wait_for(on_gpu.start_send());
    wait_for(receive);
    on_gpu.in.write(outgoing(few, 2));

    receive = later.start_receive();
    wait_for(later.start_send());
    wait_for(receive);
    EXPECT_TRUE(later.arrived());
    EXPECT_TRUE(holds(on_gpu.in, outgoing(few, 2)));
  }
}

TEST(Completion, TwentyThousandOutstandingReceives) {
  constexpr int messages = 20'000;
  constexpr std::ptrdiff_t size = 8;
  const Exchange exchange(messages * size);
  std::vector<MPI_Request> receives(messages);
  for (int i = 0; i < messages; ++i) receives[i] = start_receive(exchange.in.at(i * size), size, MPI_BYTE);
  MPI_Barrier(MPI_COMM_WORLD);
  for (int i = 0; i < messages; ++i) {
    MPI_Send(exchange.out.at(i * size), size, MPI_BYTE, next_rank(), 0, MPI_COMM_WORLD);
  }
  MPI_Waitall(messages, receives.data(), MPI_STATUSES_IGNORE);
  EXPECT_TRUE(exchange.arrived());
}

TEST(Cancel, ACancelledReceiveWritesNothing) {
  const Exchange exchange(few);
  exchange.run();  // leaves a count in whatever MPI reuses
  const Buffer in(Memory::device, few);
  MPI_Request receive = start_receive(in.data(), few, MPI_BYTE);
  MPI_Cancel(&receive);
  EXPECT_TRUE(was_cancelled(wait_for(receive)));
  EXPECT_TRUE(is_untouched(in));
}

TEST(Cancel, TooLateStillDelivers) {
  const Exchange exchange(few);
  wait_for(exchange.start_send());
  MPI_Probe(previous_rank(), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Request receive = exchange.start_receive();
  MPI_Cancel(&receive);
  EXPECT_FALSE(was_cancelled(wait_for(receive)));
  EXPECT_TRUE(exchange.arrived());
}

TEST(Cancel, APersistentReceiveCanStartAgain) {
  const Exchange exchange(few);
  MPI_Request receive = MPI_REQUEST_NULL;
  MPI_Recv_init(exchange.in.data(), few, MPI_BYTE, previous_rank(), 0, MPI_COMM_WORLD, &receive);
  MPI_Start(&receive);
  MPI_Cancel(&receive);
  EXPECT_TRUE(was_cancelled(wait_for(receive)));
  EXPECT_TRUE(is_untouched(exchange.in));

  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Start(&receive);
  wait_for(exchange.start_send());
  wait_for(receive);
  MPI_Request_free(&receive);
  EXPECT_TRUE(exchange.arrived());
}

TEST(FreedRequest, SendsKeepTheirDataWhileOthersComeAndGo) {
  std::deque<Exchange> exchanges;
  for (int serial = 0; serial < 4; ++serial) {
    MPI_Request send = exchanges.emplace_back(serial % 2 == 0 ? few : 1 << 18, serial).start_send();
    MPI_Request_free(&send);
    EXPECT_EQ(send, MPI_REQUEST_NULL);
  }
  const Exchange other(1 << 18, 9);
  other.run();
  for (const Exchange& exchange : exchanges) {
    wait_for(exchange.start_receive());
    EXPECT_TRUE(exchange.arrived());
  }
  MPI_Barrier(MPI_COMM_WORLD);
}

// The program learns from a later message, through `receive_token`, that the freed receive has finished.
void expect_freed_receive_arrives(bool persistent, const std::function<void()>& receive_token) {
  for (const int size : {few, 1 << 18}) {
    const Exchange exchange(size);
    MPI_Request receive = MPI_REQUEST_NULL;
    (persistent ? MPI_Recv_init : MPI_Irecv)(exchange.in.data(), size, MPI_BYTE, previous_rank(), 0,
                                             MPI_COMM_WORLD, &receive);
    if (persistent) MPI_Start(&receive);
    MPI_Request_free(&receive);
    MPI_Barrier(MPI_COMM_WORLD);

    // One rank at a time, so that no other call of the receiver's can deliver the data.
    if (rank() != 0) {
      receive_token();
      EXPECT_TRUE(exchange.arrived()) << size;
    }
    MPI_Ssend(exchange.out.data(), size, MPI_BYTE, next_rank(), 0, MPI_COMM_WORLD);
    MPI_Send(nullptr, 0, MPI_BYTE, next_rank(), 1, MPI_COMM_WORLD);
    if (rank() == 0) receive_token();
    EXPECT_TRUE(exchange.arrived()) << size;
  }
}

void receive_token_blocking() {
  MPI_Recv(nullptr, 0, MPI_BYTE, previous_rank(), 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

TEST(FreedRequest, ReceiveArrivesWithABlockingCall) {
  expect_freed_receive_arrives(false, receive_token_blocking);
}

TEST(FreedRequest, PersistentReceiveArrives) { expect_freed_receive_arrives(true, receive_token_blocking); }

TEST(FreedRequest, ReceiveArrivesWithACompletionCall) {
  expect_freed_receive_arrives(false, [] { wait_for(start_receive(nullptr, 0, MPI_BYTE, 1)); });
}

TEST(FreedRequest, ReceiveArrivesWithABarrier) {
  const Exchange exchange(few);
  MPI_Request receive = exchange.start_receive();
  MPI_Request_free(&receive);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank() == 0) MPI_Ssend(exchange.out.data(), few, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
  MPI_Barrier(MPI_COMM_WORLD);
  EXPECT_TRUE(rank() == 1 ? exchange.arrived() : is_untouched(exchange.in));

  MPI_Barrier(MPI_COMM_WORLD);
  if (rank() != 0) MPI_Ssend(exchange.out.data(), few, MPI_BYTE, next_rank(), 0, MPI_COMM_WORLD);
  MPI_Barrier(MPI_COMM_WORLD);
  EXPECT_TRUE(exchange.arrived());
}

TEST(FreedRequest, AReceiveThatIsOverArrivesAtOnce) {
  const Exchange exchange(few);
  MPI_Request receive = exchange.start_receive();
  MPI_Ssend(exchange.out.data(), few, MPI_BYTE, next_rank(), 0, MPI_COMM_WORLD);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Request_free(&receive);
  EXPECT_TRUE(exchange.arrived());
}

TEST(FreedRequest, DoesNotHoldUpDisconnect) {
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  const Exchange exchange(1 << 20);
  if (rank() == 0) {
    MPI_Request send = exchange.start_send(comm);
    MPI_Request_free(&send);
  }
  if (rank() == 1) wait_for(exchange.start_receive(comm));
  MPI_Comm_disconnect(&comm);
  EXPECT_TRUE(rank() == 1 ? exchange.arrived() : is_untouched(exchange.in));
  MPI_Barrier(MPI_COMM_WORLD);
}

}  // namespace
}  // namespace mpimedic::test
