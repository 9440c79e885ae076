// Sends and receives of every mode, and how messages match.
#include <array>

#include "mpi/behaviour/ring.hpp"

namespace mpimedic::test {
namespace {

// The receive is posted before any rank sends, as ready mode requires.
void expect_send_works(const std::function<void(const void* data, int count)>& send) {
  expect_same_as_on_host([&](Trial& trial, int count) {
    const AttachedBuffer attached;
    const void* data = trial.input(count, MPI_INT);
    MPI_Request receive = start_receive(trial.output(count, MPI_INT), count, MPI_INT);
    MPI_Barrier(MPI_COMM_WORLD);
    send(data, count);
    trial.note(wait_for(receive), MPI_INT);
  });
}

void expect_blocking_send_works(decltype(MPI_Send) send) {
  expect_send_works(
      [&](const void* data, int count) { send(data, count, MPI_INT, next_rank(), 0, MPI_COMM_WORLD); });
}

void expect_nonblocking_send_works(decltype(MPI_Isend) send) {
  expect_send_works([&](const void* data, int count) {
    MPI_Request request = MPI_REQUEST_NULL;
    send(data, count, MPI_INT, next_rank(), 0, MPI_COMM_WORLD, &request);
    wait_for(request);
  });
}

// The data changes between the init call and each start.
void expect_persistent_send_works(decltype(MPI_Send_init) init) {
  expect_same_as_on_host([&](Trial& trial, int count) {
    const AttachedBuffer attached;
    void* out = trial.input(count, MPI_INT);
    void* in = trial.output(count, MPI_INT);
    MPI_Request send = MPI_REQUEST_NULL;
    MPI_Request receive = MPI_REQUEST_NULL;
    init(out, count, MPI_INT, next_rank(), 0, MPI_COMM_WORLD, &send);
    MPI_Recv_init(in, count, MPI_INT, previous_rank(), 0, MPI_COMM_WORLD, &receive);
    for (int round = 0; round < 2; ++round) {
      trial.refill(out, {count, 0, MPI_INT});
      MPI_Start(&receive);
      MPI_Barrier(MPI_COMM_WORLD);
      MPI_Start(&send);
      trial.note(wait_for(receive), MPI_INT);
      trial.look_at(in);
      wait_for(send);
    }
    MPI_Request_free(&send);
    MPI_Request_free(&receive);
  });
}

TEST(Send, DeliversFromEveryKindOfMemory) {
  for (const Memory memory : {Memory::host, Memory::pinned, Memory::device, Memory::pool, Memory::managed}) {
    for (const int size : {1, 1000, 1 << 20}) {
      const Exchange exchange(size, 0, memory);
      exchange.run();
      EXPECT_TRUE(exchange.arrived()) << size << " bytes of " << name_of(memory) << " memory";
    }
  }
}

TEST(Send, Standard) { expect_blocking_send_works(MPI_Send); }
TEST(Send, Synchronous) { expect_blocking_send_works(MPI_Ssend); }
TEST(Send, Buffered) { expect_blocking_send_works(MPI_Bsend); }
TEST(Send, Ready) { expect_blocking_send_works(MPI_Rsend); }
TEST(NonblockingSend, Standard) { expect_nonblocking_send_works(MPI_Isend); }
TEST(NonblockingSend, Synchronous) { expect_nonblocking_send_works(MPI_Issend); }
TEST(NonblockingSend, Buffered) { expect_nonblocking_send_works(MPI_Ibsend); }
TEST(NonblockingSend, Ready) { expect_nonblocking_send_works(MPI_Irsend); }
TEST(PersistentSend, Standard) { expect_persistent_send_works(MPI_Send_init); }
TEST(PersistentSend, Synchronous) { expect_persistent_send_works(MPI_Ssend_init); }
TEST(PersistentSend, Buffered) { expect_persistent_send_works(MPI_Bsend_init); }
TEST(PersistentSend, Ready) { expect_persistent_send_works(MPI_Rsend_init); }

TEST(Send, BufferedOneHasTakenItsDataOnReturn) {
  expect_same_as_on_host([](Trial& trial, int count) {
    const AttachedBuffer attached;
    void* out = trial.input(count, MPI_INT);
    for (int tag = 0; tag < 2; ++tag) {
      MPI_Bsend(out, count, MPI_INT, next_rank(), tag, MPI_COMM_WORLD);
      trial.refill(out, {count, 0, MPI_INT});
    }
    MPI_Barrier(MPI_COMM_WORLD);
    for (const int tag : {1, 0}) wait_for(start_receive(trial.output(count, MPI_INT), count, MPI_INT, tag));
  });
}

TEST(Send, SynchronousOneWaitsForItsReceive) {
  const Exchange exchange(few);
  MPI_Request send = MPI_REQUEST_NULL;
  MPI_Issend(exchange.out.data(), few, MPI_BYTE, next_rank(), 0, MPI_COMM_WORLD, &send);
  MPI_Probe(previous_rank(), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  int done = 0;
  MPI_Test(&send, &done, MPI_STATUS_IGNORE);
  EXPECT_FALSE(done);
  MPI_Barrier(MPI_COMM_WORLD);
  wait_for(exchange.start_receive());
  wait_for(send);
  EXPECT_TRUE(exchange.arrived());
}

TEST(Send, ToItself) {
  expect_same_as_on_host([](Trial& trial, int count) {
    const void* out = trial.input(count, MPI_INT);
    MPI_Request receive = MPI_REQUEST_NULL;
    MPI_Irecv(trial.output(count, MPI_INT), count, MPI_INT, 0, 0, MPI_COMM_SELF, &receive);
    MPI_Send(out, count, MPI_INT, 0, 0, MPI_COMM_SELF);
    trial.note(wait_for(receive), MPI_INT);
  });
}

TEST(Send, BetweenOddAddressesInsideAllocations) {
  Buffer out(Memory::device, 1000);
  const Buffer in(Memory::device, 1000);
  out.write(outgoing(501), 333);
  MPI_Request send = start_send(out.at(333), 501, MPI_BYTE);
  wait_for(start_receive(in.at(7), 501, MPI_BYTE));
  wait_for(send);
  EXPECT_TRUE(holds(in, incoming(501), 7));
}

// A protocol in which a large message needs its receiver's help inside MPI_Wait would hang here.
TEST(Send, CompletesWhileTheReceiverIsInABarrier) {
  const Exchange exchange(8 << 20);
  MPI_Request receive = rank() == 1 ? exchange.start_receive() : MPI_REQUEST_NULL;
  if (rank() == 0) MPI_Send(exchange.out.data(), exchange.size, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
  MPI_Barrier(MPI_COMM_WORLD);
  wait_for(receive);
  EXPECT_TRUE(rank() == 1 ? exchange.arrived() : is_untouched(exchange.in));
}

TEST(Send, OverAnIntercommunicator) {
  const Communicator inter = Communicator::between_first_and_rest();
  expect_same_as_on_host([&](Trial& trial, int count) {
    for (int peer = 0; peer < peers(inter); ++peer) {
      MPI_Status status{};
      MPI_Sendrecv_replace(trial.in_out(count, MPI_INT), count, MPI_INT, peer, 0, peer, 0, inter, &status);
      trial.note(status, MPI_INT);
    }
  });
}

TEST(Persistent, StartallMixesSendsAndReceives) {
  expect_same_as_on_host([](Trial& trial, int count) {
    std::array<MPI_Request, 6> requests{};
    std::array<void*, 3> outs{};
    std::array<void*, 3> ins{};
    for (int i = 0; i < 3; ++i) {
      outs[i] = trial.input(count, MPI_INT);
      MPI_Send_init(outs[i], count, MPI_INT, next_rank(), i, MPI_COMM_WORLD, &requests[i]);
    }
    for (int i = 0; i < 3; ++i) {
      ins[i] = trial.output(count, MPI_INT);
      MPI_Recv_init(ins[i], count, MPI_INT, previous_rank(), i, MPI_COMM_WORLD, &requests[3 + i]);
    }
    for (int round = 0; round < 2; ++round) {
      for (void* out : outs) trial.refill(out, {count, 0, MPI_INT});
      MPI_Startall(6, requests.data());
      MPI_Waitall(6, requests.data(), MPI_STATUSES_IGNORE);
      for (void* in : ins) trial.look_at(in);
    }
    for (MPI_Request& request : requests) MPI_Request_free(&request);
  });
}

TEST(Persistent, AShorterMessageLeavesNothingOfTheEarlierOne) {
  expect_same_as_on_host([](Trial& trial, int count) {
    void* in = trial.output(count, MPI_INT);
    const Bytes blank = trial.buffer_at(in).image();
    MPI_Request receive = MPI_REQUEST_NULL;
    MPI_Recv_init(in, count, MPI_INT, previous_rank(), 0, MPI_COMM_WORLD, &receive);
    for (const int sent : {count, 3}) {
      trial.buffer_at(in).set_image(blank);
      MPI_Start(&receive);
      wait_for(start_send(trial.input(sent, MPI_INT), sent, MPI_INT));
      trial.note(wait_for(receive), MPI_INT);
    }
    MPI_Request_free(&receive);
  });
}

TEST(Persistent, AnInactiveReceiveDeliversNothing) {
  Exchange exchange(few);
  MPI_Request receive = MPI_REQUEST_NULL;
  MPI_Recv_init(exchange.in.data(), few, MPI_BYTE, previous_rank(), 0, MPI_COMM_WORLD, &receive);
  wait_for(receive);
  EXPECT_TRUE(is_untouched(exchange.in));

  MPI_Start(&receive);
  wait_for(exchange.start_send());
  wait_for(receive);
  exchange.in.write(outgoing(few, 1));
  exchange.in.make_read_only();
  int done = 0;
  MPI_Request_get_status(receive, &done, MPI_STATUS_IGNORE);
  wait_for(receive);
  MPI_Request_free(&receive);
  MPI_Barrier(MPI_COMM_WORLD);
  EXPECT_TRUE(holds(exchange.in, outgoing(few, 1)));
}

TEST(Sendrecv, WithDifferentLayoutsOnItsTwoSides) {
  const Type holes = ints_with_holes();
  expect_same_as_on_host([&](Trial& trial, int count) {
    const void* out = trial.input(3 * count, MPI_INT);
    MPI_Status status{};
    MPI_Sendrecv(out, 3 * count, MPI_INT, next_rank(), 5, trial.output(count + 2, holes), count + 2, holes,
                 previous_rank(), 5, MPI_COMM_WORLD, &status);
    trial.note(status, holes);
  });
}

TEST(Sendrecv, WithinOneAllocation) {
  const Type column = strided(50, 1, 8, MPI_INT);
  expect_same_as_on_host([&](Trial& trial) {
    auto* grid = static_cast<int*>(trial.output(50 * 8, MPI_INT));
    trial.refill(grid, {1, sizeof(int), column});
    MPI_Sendrecv(grid + 1, 1, column, next_rank(), 0, grid + 7, 1, column, previous_rank(), 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
  });
}

TEST(Sendrecv, ReplaceKeepsHoles) {
  const Type holes = ints_with_holes();
  expect_same_as_on_host([&](Trial& trial, int count) {
    MPI_Status status{};
    MPI_Sendrecv_replace(trial.in_out(count, holes), count, holes, next_rank(), 0, previous_rank(), 0,
                         MPI_COMM_WORLD, &status);
    trial.note(status, holes);
  });
}

TEST(Sendrecv, ReplaceKeepsWhatAShortMessageDoesNotReach) {
  expect_same_as_on_host([](Trial& trial, int count) {
    if (rank() > 1) return;
    void* data = trial.in_out(count, MPI_INT);
    MPI_Status status{};
    if (rank() == 0) {
      MPI_Sendrecv_replace(data, count, MPI_INT, 1, 0, 1, 0, MPI_COMM_WORLD, &status);
    } else {
      MPI_Sendrecv(trial.input(5, MPI_INT), 5, MPI_INT, 0, 0, data, count, MPI_INT, 0, 0, MPI_COMM_WORLD,
                   &status);
    }
    trial.note(status, MPI_INT);
  });
}

TEST(Receive, AShortMessageLeavesTheTail) {
  expect_same_as_on_host([](Trial& trial, int count) { pass_on(trial, count, MPI_INT, 2 * count, MPI_INT); });
}

TEST(Receive, AShortMessageMayEndInsideABlock) {
  const Type rows = strided(4, 5, 9, MPI_INT);
  for (const int sent : {1, 5, 7, 20, 23, 59}) {
    expect_same_as_on_host([&](Trial& trial) { pass_on(trial, sent, MPI_INT, 3, rows); });
  }
}

TEST(Receive, AnEmptyMessageWritesNothing) {
  expect_same_as_on_host([](Trial& trial) { pass_on(trial, 0, MPI_INT, few, MPI_INT); });
}

TEST(Receive, WithoutAStatusStillLeavesTheTail) {
  expect_same_as_on_host([](Trial& trial, int count) {
    MPI_Request send = start_send(trial.input(count, MPI_INT), count, MPI_INT);
    MPI_Recv(trial.output(count + 9, MPI_INT), count + 9, MPI_INT, previous_rank(), 0, MPI_COMM_WORLD,
             MPI_STATUS_IGNORE);
    wait_for(send);
  });
}

TEST(Matching, WildcardsTellSourceAndTag) {
  expect_same_as_on_host([](Trial& trial, int count) {
    MPI_Request send = start_send(trial.input(count, MPI_INT), count, MPI_INT, 40 + rank());
    MPI_Status status{};
    MPI_Recv(trial.output(count, MPI_INT), count, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD,
             &status);
    EXPECT_EQ(status.MPI_SOURCE, previous_rank());
    EXPECT_EQ(status.MPI_TAG, 40 + previous_rank());
    wait_for(send);
  });
}

TEST(Matching, MessagesDoNotOvertake) {
  expect_same_as_on_host([](Trial& trial) {
    std::vector<MPI_Request> sends;
    for (const int count : {many, 1, few, many - 1, 2}) {
      sends.push_back(start_send(trial.input(count, MPI_INT), count, MPI_INT));
    }
    for (std::size_t i = 0; i < sends.size(); ++i) {
      trial.note(wait_for(start_receive(trial.output(many, MPI_INT), many, MPI_INT)), MPI_INT);
    }
    for (MPI_Request send : sends) wait_for(send);
  });
}

TEST(Matching, ReceivesMatchInTheOrderPosted) {
  expect_same_as_on_host([](Trial& trial) {
    std::array<MPI_Request, 3> receives{};
    for (MPI_Request& receive : receives) receive = start_receive(trial.output(many, MPI_INT), many, MPI_INT);
    for (const int count : {few, many, 1}) wait_for(start_send(trial.input(count, MPI_INT), count, MPI_INT));
    for (const int i : {2, 0, 1}) trial.note(wait_for(receives[i]), MPI_INT);
  });
}

// `receive` takes a message of `count` elements with holes.
void expect_probe_works(const std::function<void(Trial&, void* in, int count, MPI_Datatype)>& receive) {
  const Type holes = ints_with_holes();
  expect_same_as_on_host([&](Trial& trial, int count) {
    MPI_Request send = start_send(trial.input(count, holes), count, holes, 9);
    receive(trial, trial.output(count + 1, holes), count + 1, holes);
    wait_for(send);
  });
}

TEST(Probe, SeesTheSendersCount) {
  expect_probe_works([](Trial& trial, void* in, int count, MPI_Datatype type) {
    MPI_Status status{};
    MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
    trial.note(status, type);
    wait_for(start_receive(in, count, type, status.MPI_TAG));
  });
}

TEST(Probe, NonblockingSeesTheSendersCount) {
  expect_probe_works([](Trial& trial, void* in, int count, MPI_Datatype type) {
    MPI_Status status{};
    for (int found = 0; found == 0;)
      MPI_Iprobe(previous_rank(), MPI_ANY_TAG, MPI_COMM_WORLD, &found, &status);
    trial.note(status, type);
    wait_for(start_receive(in, count, type, status.MPI_TAG));
  });
}

TEST(MatchedProbe, Blocking) {
  expect_probe_works([](Trial& trial, void* in, int count, MPI_Datatype type) {
    MPI_Message message = MPI_MESSAGE_NULL;
    MPI_Mprobe(previous_rank(), MPI_ANY_TAG, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Status status{};
    MPI_Mrecv(in, count, type, &message, &status);
    trial.note(status, type);
    EXPECT_EQ(message, MPI_MESSAGE_NULL);
  });
}

TEST(MatchedProbe, Nonblocking) {
  expect_probe_works([](Trial& trial, void* in, int count, MPI_Datatype type) {
    MPI_Message message = MPI_MESSAGE_NULL;
    for (int found = 0; found == 0;) {
      MPI_Improbe(MPI_ANY_SOURCE, 9, MPI_COMM_WORLD, &found, &message, MPI_STATUS_IGNORE);
    }
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Imrecv(in, count, type, &message, &request);
    trial.note(wait_for(request), type);
  });
}

}  // namespace
}  // namespace mpimedic::test
