// Direct messages, with their default sizes: which way they go, and that they keep their order.
#include "mpi/behaviour/direct.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <deque>
#include <thread>

#include "mpi/behaviour/errors.hpp"
#include "mpi/support/completion.hpp"

namespace mpimedic::test {
namespace {

// This one comes first, since the peers' files are handed over only once.
TEST(DirectWithClosedStreams, TakesNoStandardDescriptor) {
  NEEDS_SIMULATOR();
  const Exchange exchange(medium);
  const int input = dup(STDIN_FILENO);
  close(STDIN_FILENO);
  MPI_Request receive = exchange.start_receive();
  MPI_Barrier(MPI_COMM_WORLD);
  const driver::Counters cost = cost_of([&] { wait_for(exchange.start_send()); });
  wait_for(receive);
  std::array<char, 64> target{};
  EXPECT_FALSE(readlink("/proc/self/fd/0", target.data(), target.size() - 1) > 0 &&
               std::string_view(target.data()).starts_with("/memfd:mpimedic"));
  dup2(input, STDIN_FILENO);
  close(input);
  EXPECT_EQ(cost.pinnings, 2) << "its own block and the receiver's";
  EXPECT_TRUE(exchange.arrived());
}

// This one comes early too, while the guard has not yet waited in vain. The machine may stall a rank at any
// time, so one round in three will do.
TEST(DirectWithALateReceive, ABlockingSendWaitsForIt) {
  NEEDS_SIMULATOR();
  std::uint64_t bytes_on_device = 0;
  for (int round = 0; round < 3; ++round) {
    const Communicator comm = Communicator::duplicate(MPI_COMM_WORLD);
    const Exchange exchange(medium, round, Memory::device, rank() % 2);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank() == 0) {
      const auto send = [&] { MPI_Send(exchange.out.data(), medium, MPI_BYTE, 1, 0, comm); };
      bytes_on_device += cost_of(send).bytes_on_device;
    } else if (rank() == 1) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
      MPI_Recv(exchange.in.data(), medium, MPI_BYTE, 0, 0, comm, MPI_STATUS_IGNORE);
      EXPECT_TRUE(exchange.arrived());
    }
  }
  EXPECT_TRUE(rank() != 0 || bytes_on_device >= medium);
}

TEST_F(Direct, AMessageByIpcIsOneCopyAndNoneToTheHost) {
  for (const auto& [size, device] : {std::pair(medium, 1), std::pair(large_for_one_gpu, 0)}) {
    const Message message(0, size, Memory::device, device);
    pass(message);
    EXPECT_TRUE(message.arrived());
    const std::uint64_t allocations = guard_allocations();
    const driver::Counters cost = pass(message);
    EXPECT_EQ(guard_allocations(), allocations);
    EXPECT_EQ(cost.bytes_on_device, size);
    EXPECT_EQ(cost.bytes_to_host + cost.bytes_to_device, 0);
    EXPECT_EQ(cost.copies, 1);
    EXPECT_EQ(cost.waits, 1);
    EXPECT_EQ(cost.allocations + cost.ipc_exports + cost.ipc_opens, 0);
  }
}

// A sender that pins memory after its own blocks are warm has mapped the receiver's.
TEST_F(Direct, ASharedGpuOrPoolMemoryGoesThroughTheReceiversPinnedMemory) {
  for (const auto& [size, memory] :
       {std::pair(3 * medium, Memory::device), std::pair(5 * medium, Memory::pool)}) {
    const Message message(0, size, memory, 0);
    MPI_Request receive = post(message);
    const AttachedBuffer attached;
    MPI_Bsend(message.out.data(), size, MPI_BYTE, next_rank(), 0, comm);
    wait_for(receive);

    const Message second(1, size, memory, 0);
    EXPECT_EQ(pass(second).pinnings, 1);
    EXPECT_TRUE(second.arrived());
    const driver::Counters warm = pass(second);
    EXPECT_EQ(warm.copies_to_host, 1);
    EXPECT_EQ(warm.copies_to_device, 1);
    EXPECT_EQ(warm.bytes_on_device + warm.allocations, 0);
  }
}

TEST_F(Direct, ServesEveryModeButTheBuffered) {
  const AttachedBuffer attached;
  int serial = 0;
  const auto expect = [&](bool direct, const auto& send_it) {
    const Message message(++serial);
    MPI_Request receive = post(message);
    barrier();
    EXPECT_EQ(cost_of([&] { send_it(message.out.data()); }).bytes_on_device, direct ? medium : 0) << serial;
    EXPECT_EQ(received_bytes(wait_for(receive)), medium);
    EXPECT_TRUE(message.arrived());
  };
  for (const auto call : {MPI_Bsend, MPI_Send, MPI_Ssend, MPI_Rsend})
    expect(call != MPI_Bsend, [&](const void* data) { call(data, medium, MPI_BYTE, next_rank(), 0, comm); });
  for (const auto call : {MPI_Ibsend, MPI_Isend, MPI_Issend, MPI_Irsend}) {
    expect(call != MPI_Ibsend, [&](const void* data) {
      MPI_Request request = MPI_REQUEST_NULL;
      call(data, medium, MPI_BYTE, next_rank(), 0, comm, &request);
      wait_for(request);
    });
  }
  expect(true, [&](const void* data) {
    MPI_Sendrecv(data, medium, MPI_BYTE, next_rank(), 0, nullptr, 0, MPI_BYTE, MPI_PROC_NULL, 0, comm,
                 MPI_STATUS_IGNORE);
  });
}

TEST_F(Direct, PersistentRequestsChooseAnewAtEachStart) {
  for (const Completion call : completion_calls()) {
    SCOPED_TRACE(name_of(call));
    const auto run = [&](Memory memory) {
      auto trial = std::make_unique<Trial>([=](int buffer) { return Trial::Place{memory, buffer % 2}; });
      const void* out = trial->input(medium, MPI_BYTE);
      void* in = trial->output(medium, MPI_BYTE);
      std::array<MPI_Request, 2> handles{};
      MPI_Recv_init(in, medium, MPI_BYTE, previous_rank(), 0, comm, &handles[0]);
      MPI_Send_init(out, medium, MPI_BYTE, next_rank(), 0, comm, &handles[1]);
      Requests requests(*trial);
      requests.add_receive(handles[0], in, MPI_BYTE);
      requests.add(handles[1]);
      for (const bool receive_first : {true, false, true}) {
        trial->refill(out, {medium, 0, MPI_BYTE});
        const driver::Counters cost = cost_of([&] {
          MPI_Start(&handles[receive_first ? 0 : 1]);
          barrier();
          MPI_Start(&handles[receive_first ? 1 : 0]);
        });
        EXPECT_EQ(cost.bytes_on_device, receive_first && memory == Memory::device ? medium : 0);
        requests.complete(call, Statuses::wanted);
      }
      MPI_Status inactive{};
      MPI_Wait(handles.data(), &inactive);
      EXPECT_EQ(received_bytes(inactive), 0);
      return trial;
    };
    const auto on_host = run(Memory::host);
    const auto on_gpu = run(Memory::device);
    ASSERT_EQ(on_gpu->observations().size(), on_host->observations().size());
    for (std::size_t i = 0; i < on_host->observations().size(); ++i) {
      EXPECT_EQ(on_gpu->observations()[i].text, on_host->observations()[i].text);
      EXPECT_EQ(difference(on_gpu->observations()[i].image, on_host->observations()[i].image), "");
    }
  }
}

TEST_F(Direct, EveryLookAtARequestGivesTheCount) {
  const Message message(0);
  MPI_Request receive = post(message);
  barrier();
  send(message);
  for (int looks = 0; looks < 3;) {
    int done = 0;
    MPI_Status status{};
    MPI_Request_get_status(receive, &done, &status);
    if (done == 0) continue;
    ++looks;
    EXPECT_EQ(received_bytes(status), medium);
    EXPECT_TRUE(message.arrived());
  }
  EXPECT_EQ(received_bytes(wait_for(receive)), medium);
}

TEST_F(Direct, AShortMessageAndAStridedOneWriteOnlyThemselves) {
  constexpr std::size_t twice = std::size_t{2} * medium;
  const Buffer in(Memory::device, twice, 1);
  Buffer out(Memory::device, twice);
  out.write(outgoing(twice));
  MPI_Request receive = start_receive(in.at(8), medium + 100, MPI_BYTE, 0, comm);
  barrier();
  const Type every_other = strided(medium / 8, 8, 16, MPI_BYTE);
  EXPECT_EQ(cost_of([&] { MPI_Send(out.data(), 1, every_other, next_rank(), 0, comm); }).bytes_on_device,
            medium);
  EXPECT_EQ(received_bytes(wait_for(receive)), medium);
  const Bytes all = incoming(twice);
  Bytes expected;
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (i % 16 < 8) expected.push_back(all[i]);
  }
  EXPECT_TRUE(holds(in, expected, 8));
}

TEST_F(Direct, TheTokenMayEndInsideAFieldOfAPackedStructure) {
  for (const auto& [first, first_size] : {std::pair(MPI_INT, 4), std::pair(MPI_CHAR, 1)}) {
    const int size = first_size + 8;
    const Type packed = resized(structure({{1, 0, first}, {1, first_size, MPI_DOUBLE}}), 0, size);
    const int count = medium / size;
    const Message message(size, count * size);
    MPI_Request receive = start_receive(message.in.data(), count, packed, 0, comm);
    barrier();
    const auto send_them = [&] { MPI_Send(message.out.data(), count, packed, next_rank(), 0, comm); };
    EXPECT_EQ(cost_of(send_them).bytes_on_device, message.size);
    const MPI_Status status = wait_for(receive);
    int elements = 0;
    MPI_Get_elements(&status, packed, &elements);
    EXPECT_EQ(elements, 2 * count);
    EXPECT_TRUE(message.arrived());
  }
}

TEST_F(Direct, MessagesOfEveryOtherKindKeepTheirPlaceInTheOrder) {
  std::deque<Message> messages;
  std::vector<MPI_Request> receives;
  for (const auto& [size, memory] :
       {std::pair(medium, Memory::host), std::pair(medium, Memory::device), std::pair(few, Memory::device),
        std::pair(0, Memory::host), std::pair(medium, Memory::device), std::pair(medium, Memory::device)}) {
    receives.push_back(post(messages.emplace_back(messages.size(), size, memory)));
  }
  barrier();
  EXPECT_EQ(cost_of([&] {
              for (const Message& message : messages) send(message);
            }).bytes_on_device,
            3 * medium);
  MPI_Waitall(static_cast<int>(receives.size()), receives.data(), MPI_STATUSES_IGNORE);
  for (const Message& message : messages) EXPECT_TRUE(message.arrived()) << message.serial;
}

TEST_F(Direct, RepeatedHostMessagesKeepTheirPlaceAlsoInAHandleThatComesBack) {
  for (int round = 0; round < 3; ++round) {
    const Communicator fresh = Communicator::duplicate(comm);
    std::array<int, 2> numbers{};
    const std::array messages{Message(2 * round), Message(2 * round + 1)};
    for (const Message& message : messages) {
      MPI_Request request = start_send(&numbers[0], 1, MPI_INT, 0, fresh);
      MPI_Recv(&numbers[1], 1, MPI_INT, previous_rank(), 0, fresh, MPI_STATUS_IGNORE);
      wait_for(request);
      request = start_receive(&numbers[1], 1, MPI_INT, 0, fresh);
      MPI_Send(&numbers[0], 1, MPI_INT, next_rank(), 0, fresh);
      wait_for(request);
      request = start_receive(message.in.data(), medium, MPI_BYTE, 0, fresh);
      barrier();
      const auto send_it = [&] { MPI_Send(message.out.data(), medium, MPI_BYTE, next_rank(), 0, fresh); };
      EXPECT_EQ(cost_of(send_it).bytes_on_device, medium);
      wait_for(request);
    }
    MPI_Request cancelled = start_receive(&numbers[1], 1, MPI_INT, 0, fresh);
    const Message last(9);
    MPI_Request request = start_receive(last.in.data(), medium, MPI_BYTE, 0, fresh);
    MPI_Cancel(&cancelled);
    wait_for(cancelled);
    barrier();
    MPI_Send(last.out.data(), medium, MPI_BYTE, next_rank(), 0, fresh);
    wait_for(request);
    for (const Message* message : {&messages[0], &messages[1], &last}) EXPECT_TRUE(message->arrived());
  }
}

// Rank 0 alone uses MPI_Sendrecv, so that a half which took no number would put it out of step with a peer.
TEST_F(Direct, RepeatedHostExchangesKeepTheirPlaceInBothDirections) {
  for (int round = 0; round < 4; ++round) {
    int got = -1;
    if (rank() == 0) {
      MPI_Sendrecv(&round, 1, MPI_INT, next_rank(), 0, &got, 1, MPI_INT, previous_rank(), 0, comm,
                   MPI_STATUS_IGNORE);
    } else {
      MPI_Request request = start_receive(&got, 1, MPI_INT, 0, comm);
      MPI_Send(&round, 1, MPI_INT, next_rank(), 0, comm);
      wait_for(request);
    }
    EXPECT_EQ(got, round);
    EXPECT_TRUE(goes_direct(round));
  }
}

TEST_F(Direct, AWildcardEndsTheOffersThatItCouldOvertake) {
  const Message before(0);
  const Message wild(1);
  const Message after(2);
  std::array receives{post(before), MPI_REQUEST_NULL, MPI_REQUEST_NULL};
  MPI_Irecv(wild.in.data(), medium, MPI_BYTE, MPI_ANY_SOURCE, 0, comm, &receives[1]);
  receives[2] = post(after);
  barrier();
  EXPECT_EQ(cost_of([&] { send(before), send(wild), send(after); }).bytes_on_device, medium);
  MPI_Waitall(3, receives.data(), MPI_STATUSES_IGNORE);
  for (const Message* message : {&before, &wild, &after}) EXPECT_TRUE(message->arrived()) << message->serial;

  const Message other_tag(3);
  MPI_Request receive = start_receive(other_tag.in.data(), medium, MPI_BYTE, 1, comm);
  barrier();
  EXPECT_EQ(cost_of([&] {
              MPI_Send(other_tag.out.data(), medium, MPI_BYTE, next_rank(), 1, comm);
            }).bytes_on_device,
            medium);
  wait_for(receive);
}

TEST_F(Direct, AMatchedProbeOrAReplacingExchangeLeavesLaterMessagesRight) {
  ASSERT_TRUE(goes_direct());
  int number = rank();
  MPI_Sendrecv_replace(&number, 1, MPI_INT, next_rank(), 0, previous_rank(), 0, comm, MPI_STATUS_IGNORE);
  for (const bool probed : {false, true}) {
    if (probed) {
      MPI_Request sent = start_send(&number, 0, MPI_INT, 0, comm);
      MPI_Message matched = MPI_MESSAGE_NULL;
      MPI_Mprobe(previous_rank(), 0, comm, &matched, MPI_STATUS_IGNORE);
      MPI_Mrecv(nullptr, 0, MPI_INT, &matched, MPI_STATUS_IGNORE);
      wait_for(sent);
    }
    const std::array messages{Message(1), Message(2)};
    std::array receives{post(messages[0]), post(messages[1])};
    barrier();
    for (const Message& message : messages) send(message);
    MPI_Waitall(2, receives.data(), MPI_STATUSES_IGNORE);
    for (const Message& message : messages) EXPECT_TRUE(message.arrived());
  }
}

TEST_F(Direct, ACancelledReceivePassesItsMessageToTheNext) {
  for (const Memory memory : {Memory::device, Memory::host}) {
    const Communicator fresh = Communicator::duplicate(comm);
    const Buffer unwanted(memory, medium, 1);
    const std::array messages{Message(1), Message(2)};
    MPI_Request cancelled = start_receive(unwanted.data(), medium, MPI_BYTE, 0, fresh);
    std::array<MPI_Request, 2> receives{};
    for (int i = 0; i < 2; ++i)
      receives.at(i) = start_receive(messages.at(i).in.data(), medium, MPI_BYTE, 0, fresh);
    MPI_Cancel(&cancelled);
    EXPECT_TRUE(was_cancelled(wait_for(cancelled)));
    barrier();
    for (const Message& message : messages)
      MPI_Send(message.out.data(), medium, MPI_BYTE, next_rank(), 0, fresh);
    MPI_Waitall(2, receives.data(), MPI_STATUSES_IGNORE);
    EXPECT_TRUE(is_untouched(unwanted));
    for (const Message& message : messages) EXPECT_TRUE(message.arrived());
  }
}

TEST_F(Direct, ACancelledHostReceiveAmongManyPassesItsMessageToTheNext) {
  for (const int others : {0, 3000}) {
    const Communicator fresh = Communicator::duplicate(comm);
    std::vector<char> bytes(others + 1);
    const auto receive_byte = [&](int index, int tag) {
      return start_receive(&bytes.at(index), 1, MPI_BYTE, tag, fresh);
    };
    const auto send_byte = [&](int tag) { MPI_Send("x", 1, MPI_BYTE, next_rank(), tag, fresh); };
    for (const int tag : {0, 0, 1, 1}) {
      MPI_Request earlier = receive_byte(0, tag);
      send_byte(tag);
      wait_for(earlier);
    }
    MPI_Request cancelled = receive_byte(others, 0);
    std::vector<MPI_Request> receives;
    receives.reserve(others + 2);
    for (int i = 0; i < others; ++i) receives.push_back(receive_byte(i, 1));
    const std::array messages{Message(1), Message(2)};
    for (const Message& message : messages)
      receives.push_back(start_receive(message.in.data(), medium, MPI_BYTE, 0, fresh));
    MPI_Cancel(&cancelled);
    EXPECT_TRUE(was_cancelled(wait_for(cancelled)));
    barrier();
    for (int i = 0; i < others; ++i) send_byte(1);
    for (const Message& message : messages)
      MPI_Send(message.out.data(), medium, MPI_BYTE, next_rank(), 0, fresh);
    MPI_Waitall(others + 2, receives.data(), MPI_STATUSES_IGNORE);
    for (const Message& message : messages) EXPECT_TRUE(message.arrived());
  }
}

// Rank 1 makes no MPI call between the copy and the cancel, so its MPI has not seen the message.
TEST_F(Direct, ACancelAfterTheCopyFails) {
  const Message message(0);
  MPI_Request request = rank() == 1 ? post(message) : MPI_REQUEST_NULL;
  barrier();
  if (rank() == 0) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    request = start_send(message.out.data(), medium, MPI_BYTE, 0, comm);
  }
  while (rank() == 1 && !message.arrived()) std::this_thread::yield();
  if (rank() > 1) return;
  MPI_Cancel(&request);
  const MPI_Status status = wait_for(request);
  EXPECT_FALSE(was_cancelled(status));
  EXPECT_TRUE(rank() == 0 || received_bytes(status) == medium);
}

TEST_F(Direct, FreedRequestsStillComplete) {
  for (const int device : {0, 1}) {
    const Message message(device, medium, Memory::device, device);
    MPI_Request request = post(message);
    MPI_Request_free(&request);
    barrier();
    MPI_Send_init(message.out.data(), medium, MPI_BYTE, next_rank(), 0, comm, &request);
    MPI_Start(&request);
    MPI_Request_free(&request);
    MPI_Sendrecv(nullptr, 0, MPI_BYTE, next_rank(), 0, nullptr, 0, MPI_BYTE, previous_rank(), 0, comm,
                 MPI_STATUS_IGNORE);
    EXPECT_TRUE(message.arrived());
  }
}

TEST_F(Direct, CommunicatorsWithTheSameTagsAreToldApart) {
  for (int round = 0; round < 3; ++round) {
    MPI_Comm reversed = MPI_COMM_NULL;
    MPI_Comm_split(comm, 0, -rank(), &reversed);
    const Communicator first(reversed);
    const Communicator second = Communicator::duplicate(comm);
    const std::array messages{Message(2 * round), Message(2 * round + 1)};
    std::array<MPI_Request, 2> receives{};
    MPI_Irecv(messages[0].in.data(), medium, MPI_BYTE, ranks() - 1 - previous_rank(), 0, first, &receives[0]);
    receives[1] = start_receive(messages[1].in.data(), medium, MPI_BYTE, 0, second);
    barrier();
    const driver::Counters cost = cost_of([&] {
      MPI_Send(messages[1].out.data(), medium, MPI_BYTE, next_rank(), 0, second);
      MPI_Send(messages[0].out.data(), medium, MPI_BYTE, ranks() - 1 - next_rank(), 0, first);
    });
    MPI_Waitall(2, receives.data(), MPI_STATUSES_IGNORE);
    EXPECT_EQ(cost.bytes_on_device, 2 * medium);
    for (const Message& message : messages) EXPECT_TRUE(message.arrived());
  }
}

TEST_F(Direct, ASendThatFailsTakesNoPlaceInTheOrder) {
  int number = 0;
  MPI_Request first = start_receive(&number, 1, MPI_INT, 0, comm);
  MPI_Send(&medium, 1, MPI_INT, next_rank(), 0, comm);
  wait_for(first);
  const std::array messages{Message(1), Message(2)};
  std::array receives{post(messages[0]), post(messages[1])};
  barrier();
  {
    const ErrorRecorder errors(comm);
    MPI_Send(&number, -1, MPI_INT, next_rank(), 0, comm);
    EXPECT_EQ(errors.classes().size(), 1);
  }
  for (const Message& message : messages) send(message);
  MPI_Waitall(2, receives.data(), MPI_STATUSES_IGNORE);
  for (const Message& message : messages) EXPECT_TRUE(message.arrived());
}

TEST_F(Direct, RepeatedMessagesOfADerivedTypeKeepTheirPlaceAndMayLieOnAGpu) {
  int serial = 0;
  const Type type = contiguous(medium, MPI_BYTE);
  for (const Memory memory : {Memory::host, Memory::host, Memory::host, Memory::device, Memory::host}) {
    const Message message(++serial, medium, memory);
    MPI_Request receive = start_receive(message.in.data(), 1, type, 0, comm);
    barrier();
    const auto send_it = [&] { MPI_Send(message.out.data(), 1, type, next_rank(), 0, comm); };
    EXPECT_EQ(cost_of(send_it).bytes_on_device, memory == Memory::device ? medium : 0);
    wait_for(receive);
    EXPECT_TRUE(message.arrived());
  }
}

TEST_F(Direct, ASendOfAnUncommittedTypeInARepeatedHandleTakesNoPlaceInTheOrder) {
  std::array<int, 4> numbers{};
  {
    const Type pair = contiguous(2, MPI_INT);
    MPI_Sendrecv(&numbers[0], 1, pair, next_rank(), 0, &numbers[2], 1, pair, previous_rank(), 0, comm,
                 MPI_STATUS_IGNORE);
    barrier();
  }
  MPI_Datatype uncommitted = MPI_DATATYPE_NULL;
  MPI_Type_contiguous(2, MPI_INT, &uncommitted);
  const std::array messages{Message(1), Message(2)};
  std::array receives{post(messages[0]), post(messages[1])};
  barrier();
  {
    const ErrorRecorder errors(comm);
    // The guard gets to know the type under another tag.
    for (const int tag : {1, 0}) MPI_Send(numbers.data(), 1, uncommitted, next_rank(), tag, comm);
    EXPECT_EQ(errors.classes().size(), 2);
  }
  MPI_Type_free(&uncommitted);
  for (const Message& message : messages) send(message);
  MPI_Waitall(2, receives.data(), MPI_STATUSES_IGNORE);
  for (const Message& message : messages) EXPECT_TRUE(message.arrived());
}

TEST_F(Direct, ARejectedExchangeSendsNothing) {
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  const Message rejected(1);
  const Message wanted(2);
  MPI_Request receive = post(wanted);
  barrier();
  EXPECT_NE(MPI_Sendrecv(rejected.out.data(), medium, MPI_BYTE, next_rank(), 0, rejected.in.data(), medium,
                         MPI_BYTE, ranks(), 0, comm, MPI_STATUS_IGNORE),
            MPI_SUCCESS);
  send(wanted);
  wait_for(receive);
  EXPECT_TRUE(wanted.arrived());
}

TEST_F(Direct, ACommunicatorThatOneRankFailedToMakeConfusesNoOthers) {
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  MPI_Comm unmade = MPI_COMM_NULL;
  // MPICH raises this error on one of the predefined communicators.
  for (MPI_Errhandler handler : {MPI_ERRORS_RETURN, MPI_ERRORS_ARE_FATAL}) {
    for (MPI_Comm predefined : {MPI_COMM_WORLD, MPI_COMM_SELF}) MPI_Comm_set_errhandler(predefined, handler);
    if (rank() != 0 || handler != MPI_ERRORS_RETURN) continue;
    EXPECT_NE(MPI_Comm_create(comm, MPI_GROUP_NULL, &unmade), MPI_SUCCESS);
  }
  const std::array<Communicator, 2> made{Communicator::duplicate(comm), Communicator::duplicate(comm)};
  const std::array messages{Message(1), Message(2)};
  std::array<MPI_Request, 2> receives{};
  for (int i = 0; i < 2; ++i)
    receives.at(i) = start_receive(messages.at(i).in.data(), medium, MPI_BYTE, 0, made.at(i));
  barrier();
  for (int i = 0; i < 2; ++i)
    MPI_Send(messages.at(i).out.data(), medium, MPI_BYTE, next_rank(), 0, made.at(i));
  EXPECT_EQ(MPI_Waitall(2, receives.data(), MPI_STATUSES_IGNORE), MPI_SUCCESS);
  for (const Message& message : messages) EXPECT_TRUE(message.arrived());
}

// Open MPI 4 can hang if this hint comes after a communicator's first messages.
TEST_F(Direct, EndsWhereMessagesMayOvertakeEachOther) {
  MPI_Info hints = MPI_INFO_NULL;
  MPI_Info_create(&hints);
  MPI_Info_set(hints, "mpi_assert_allow_overtaking", "true");
  MPI_Comm_set_info(comm, hints);
  MPI_Info_free(&hints);
  MPI_Comm_get_info(comm, &hints);
  std::array<char, 8> value{};
  int heeded = 0;
  MPI_Info_get(hints, "mpi_assert_allow_overtaking", value.size() - 1, value.data(), &heeded);
  MPI_Info_free(&hints);
  EXPECT_EQ(goes_direct(), std::string_view(value.data()) != "true");
}

// Neither rank makes an MPI call once it has freed its buffers.
TEST_F(Direct, FreedBuffersAreNotKeptMapped) {
  {
    std::deque<Message> messages;
    for (int serial = 0; serial < 20; ++serial) pass(messages.emplace_back(serial));
    EXPECT_GE(driver::counters().live_ipc_mappings, messages.size());
    barrier();
  }
  for (int waited = 0; driver::counters().live_ipc_mappings > 0 && waited < 20'000; ++waited)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  EXPECT_EQ(driver::counters().live_ipc_mappings, 0);
}

TEST_F(Direct, FallsBackWhereTheDriverRefuses) {
  std::vector calls{driver::runtime().call_for(driver::Role::share),
                    driver::runtime().call_for(driver::Role::open_shared)};
  if (driver::has(driver::Capability::contexts)) calls.push_back("cuCtxGetId");
  for (const char* call : calls) {
    const driver::InjectedFailure refusal(call, 1);
    EXPECT_FALSE(goes_direct()) << call;
    EXPECT_TRUE(refusal.happened()) << call;
  }
  EXPECT_TRUE(goes_direct());
}

TEST_F(Direct, AFailedCopyIsMadeUpForByAnOrdinaryMessage) {
  const Message message(0);
  MPI_Request receive = post(message);
  barrier();
  const driver::FailedCopy failure;
  EXPECT_EQ(cost_of([&] { send(message); }).bytes_to_host, medium);
  wait_for(receive);
  EXPECT_TRUE(message.arrived());
}

TEST_F(Direct, AMemsetThatHasNotRunYetDoesNotOverwriteTheMessage) {
  NEEDS(default_stream);
  const Message message(0);
  const driver::OnDevice on_device(1);
  driver::runtime().start_memset(message.in.data(), 0, medium);
  pass(message);
  driver::runtime().wait_for_device();
  EXPECT_TRUE(message.arrived());
}

TEST_F(Direct, BuffersThatComeAndGoAtOneAddressEachGetTheirMessage) {
  for (int serial = 0; serial < 20; ++serial) EXPECT_TRUE(goes_direct(serial));
}

// Threads share one tag, so any receive may get any message. Each message says which it is.
TEST(ThreadsOnOneChannel, DoNotMixTheirMessages) {
  constexpr int threads = 3;
  constexpr int rounds = 40;
  const Communicator comm = Communicator::duplicate(MPI_COMM_WORLD);
  std::array<std::atomic<int>, std::size_t{threads} * rounds> times_received{};
  const auto message_of = [](Bytes bytes, int serial) { return bytes[0] = serial, bytes; };
  const auto work = [&](int thread) {
    for (int serial = thread * rounds; serial < (thread + 1) * rounds; ++serial) {
      Buffer out(serial % 5 == 0 ? Memory::host : Memory::device, medium);
      const Buffer in(Memory::device, medium, serial % driver::device_count());
      out.write(message_of(outgoing(medium, serial), serial));
      MPI_Status status{};
      if (serial % 2 == 0) {
        MPI_Request receive = start_receive(in.data(), medium, MPI_BYTE, 0, comm);
        MPI_Send(out.data(), medium, MPI_BYTE, next_rank(), 0, comm);
        status = wait_for(receive);
      } else {
        MPI_Request sent = start_send(out.data(), medium, MPI_BYTE, 0, comm);
        MPI_Recv(in.data(), medium, MPI_BYTE, previous_rank(), 0, comm, &status);
        wait_for(sent);
      }
      const int which = in.image()[in.origin()];
      EXPECT_EQ(received_bytes(status), medium);
      EXPECT_TRUE(holds(in, message_of(incoming(medium, which), which)));
      ++times_received.at(which % times_received.size());
    }
  };
  {
    std::array<std::jthread, threads> running;
    for (int thread = 0; thread < threads; ++thread) running.at(thread) = std::jthread(work, thread);
  }
  EXPECT_EQ(std::count(times_received.begin(), times_received.end(), 1), times_received.size());
}

}  // namespace
}  // namespace mpimedic::test
