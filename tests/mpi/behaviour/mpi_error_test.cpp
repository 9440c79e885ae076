// Rule 2: errors are MPI's own.
#include <algorithm>
#include <array>
#include <csetjmp>
#include <deque>

#include "mpi/behaviour/errors.hpp"
#include "mpi/behaviour/ring.hpp"

namespace mpimedic::test {
namespace {

// The message is there before its receive: otherwise Intel MPI misses a truncation now and then.
MPI_Request send_early(const void* data, int bytes, int tag = 0) {
  MPI_Request send = start_send(data, bytes, MPI_BYTE, tag);
  MPI_Probe(previous_rank(), tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  return send;
}

// `receive` has room for half of the message.
void expect_truncation_as_on_host(const std::function<int(void*, int, MPI_Datatype, MPI_Status*)>& receive) {
  for (const Type& type : {contiguous(3, MPI_INT), ints_with_holes()}) {
    expect_same_as_on_host([&](Trial& trial) {
      // MPICH 4.0 writes nothing, but reports the count of an earlier message.
      pass_on(trial, 5, type, 5, type);
      const int bytes = 20 * size_of(type);
      MPI_Request send = send_early(trial.input(bytes, MPI_BYTE), bytes);
      const ErrorRecorder errors;
      MPI_Status status{};
      // MPICH 5 returns success once the program's handler has returned.
      trial.note("result", error_class(receive(trial.output(10, type), 10, type, &status)));
      EXPECT_EQ(errors.classes(), std::vector<int>{MPI_ERR_TRUNCATE});
      if (library() != Library::mpich_4) trial.note(status, type);
      wait_for(send);
    });
  }
}

TEST(Truncation, OfABlockingReceive) {
  expect_truncation_as_on_host([](void* in, int count, MPI_Datatype type, MPI_Status* status) {
    return MPI_Recv(in, count, type, previous_rank(), 0, MPI_COMM_WORLD, status);
  });
}

TEST(Truncation, OfANonblockingReceive) {
  expect_truncation_as_on_host([](void* in, int count, MPI_Datatype type, MPI_Status* status) {
    MPI_Request receive = start_receive(in, count, type);
    return MPI_Wait(&receive, status);
  });
}

// `complete` makes one call on three finished receives, of which the middle one is truncated.
void expect_error_in_status(const std::function<int(MPI_Request*, MPI_Status*)>& complete) {
  expect_same_as_on_host([&](Trial& trial) {
    std::array<MPI_Request, 3> receives{};
    for (int tag = 0; tag < 3; ++tag) wait_for(send_early(trial.input(40, MPI_BYTE), 40, tag));
    const ErrorRecorder errors;
    for (int tag = 0; tag < 3; ++tag) {
      const int room = tag == 1 ? 16 : 64;
      receives[tag] = start_receive(trial.output(room, MPI_BYTE), room, MPI_BYTE, tag);
    }
    std::array<MPI_Status, 3> statuses{};
    trial.note("result", error_class(complete(receives.data(), statuses.data())));
    EXPECT_EQ(errors.classes().size(), 1);
    for (int i = 0; i < 3; ++i) {
      trial.note("error in status", error_class(statuses[i].MPI_ERROR));
      trial.note("still pending", receives[i] != MPI_REQUEST_NULL ? 1 : 0);
      wait_for(receives[i]);
    }
  });
}

TEST(ErrorInStatus, Waitall) {
  expect_error_in_status(
      [](MPI_Request* requests, MPI_Status* statuses) { return MPI_Waitall(3, requests, statuses); });
}

TEST(ErrorInStatus, WaitallWithoutStatuses) {
  SKIP_UNLESS(library() != Library::open_mpi_5,
              "Open MPI 5 loses the error if it has no status to put it in");
  expect_error_in_status([](MPI_Request* requests, MPI_Status*) {
    const int result = MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
    // MPICH 4 alone leaves the last one to a later call; the guard completes it, as the others do.
    if (library() == Library::mpich_4) MPI_Wait(&requests[2], MPI_STATUS_IGNORE);
    return result;
  });
}

TEST(ErrorInStatus, Testall) {
  expect_error_in_status([](MPI_Request* requests, MPI_Status* statuses) {
    int done = 0;
    return MPI_Testall(3, requests, &done, statuses);
  });
}

TEST(ErrorInStatus, WaitsomeAndTestsome) {
  for (const auto call : {MPI_Waitsome, MPI_Testsome}) {
    expect_error_in_status([&](MPI_Request* requests, MPI_Status* statuses) {
      std::array<int, 3> indices{};
      int count = 0;
      return call(3, requests, &count, indices.data(), statuses);
    });
  }
}

// Open MPI writes all of a large message, past the end of a receive that is too short for it.
TEST(Truncation, AnOverrunHarmsNoOtherMessage) {
  constexpr int room = 512 << 10;
  const Exchange too_long(2 * room, 9);
  std::deque<Exchange> others;
  std::vector<MPI_Request> requests;
  const auto start_others = [&] {
    for (const int size : {room, few}) {
      const Exchange& other = others.emplace_back(size, others.size());
      requests.push_back(other.start_receive());
      requests.push_back(other.start_send());
    }
  };
  const ErrorRecorder errors;
  start_others();
  MPI_Request truncated = start_receive(too_long.in.data(), room, MPI_BYTE, too_long.serial);
  start_others();
  MPI_Barrier(MPI_COMM_WORLD);
  requests.push_back(too_long.start_send());
  wait_for(truncated);
  EXPECT_TRUE(errors.classes() == std::vector<int>{MPI_ERR_TRUNCATE} || library() == Library::intel_mpi);

  MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
  for (const Exchange& other : others) EXPECT_TRUE(other.arrived());
  const Bytes whole = incoming(too_long.size, too_long.serial);
  const testing::AssertionResult cut = holds(too_long.in, Bytes(whole.begin(), whole.begin() + room));
  const bool overrun_in_place = is_open_mpi() && !driver::wanted() && too_long.arrived();
  EXPECT_TRUE(cut || is_untouched(too_long.in) || overrun_in_place) << cut.message();
}

TEST(InvalidArgument, GetsMpisOwnErrorOnce) {
  expect_same_as_on_host([](Trial& trial) {
    const void* out = trial.input(few, MPI_INT);
    void* in = trial.output(few, MPI_INT);
    MPI_Datatype uncommitted = MPI_DATATYPE_NULL;
    MPI_Type_vector(2, 1, 2, MPI_INT, &uncommitted);
    MPI_Request request = MPI_REQUEST_NULL;
    const Communicator comm = Communicator::duplicate(MPI_COMM_SELF);
    const ErrorRecorder errors(comm);
    const std::array results{
        MPI_Send(out, few, MPI_INT, 7, 0, comm),
        MPI_Send(out, -1, MPI_INT, 0, 0, comm),
        MPI_Send(out, 1, MPI_DATATYPE_NULL, 0, 0, comm),
        MPI_Send(out, 1, uncommitted, 0, 0, comm),
        MPI_Isend(out, few, MPI_INT, 0, -5, comm, &request),
        MPI_Recv(in, few, MPI_INT, 7, 0, comm, MPI_STATUS_IGNORE),
        MPI_Irecv(in, few, MPI_INT, 7, 0, comm, &request),
        MPI_Bcast(in, few, MPI_INT, 7, comm),
        MPI_Allreduce(out, in, few, MPI_INT, MPI_OP_NULL, comm),
    };
    for (const int result : results) trial.note("error class", error_class(result));
    EXPECT_EQ(errors.classes().size(), results.size());
    MPI_Type_free(&uncommitted);
  });
}

// `attempt` runs its argument, in which the error handler runs `leave`.
void expect_handler_may_leave(const std::function<void()>& leave,
                              const std::function<void(const std::function<void()>&)>& attempt) {
  const Exchange failed(few);
  const ErrorRecorder errors(MPI_COMM_WORLD, leave);
  const auto expect_next_message_arrives = [] {
    const Exchange next(few, 1);
    next.run();
    EXPECT_TRUE(next.arrived());
  };
  attempt([&] { MPI_Send(failed.out.data(), few, MPI_BYTE, ranks(), 0, MPI_COMM_WORLD); });
  expect_next_message_arrives();

  wait_for(send_early(failed.out.data(), few));
  attempt([&] {
    MPI_Request receive = start_receive(failed.in.data(), 1, MPI_BYTE);
    MPI_Wait(&receive, MPI_STATUS_IGNORE);
  });
  expect_next_message_arrives();
  EXPECT_EQ(errors.classes(), (std::vector<int>{MPI_ERR_RANK, MPI_ERR_TRUNCATE}));
}

TEST(ErrorHandler, MayThrow) {
  expect_handler_may_leave([] { throw std::runtime_error("from the handler"); },
                           [](const auto& call) { EXPECT_THROW(call(), std::runtime_error); });
}

TEST(ErrorHandler, MayLongjmp) {
  static std::jmp_buf way_out;
  expect_handler_may_leave([] { std::longjmp(way_out, 1); },
                           [](const auto& call) {
                             if (setjmp(way_out) != 0) return;
                             call();
                             ADD_FAILURE() << "the handler returned";
                           });
}

TEST(NativeMode, StillWaitsForTheGpuAfterAHandlerHasJumped) {
  NEEDS_SIMULATOR();
  static std::jmp_buf way_out;
  const Exchange exchange(few, 0, Memory::managed);
  const ErrorRecorder errors(MPI_COMM_WORLD, [] { std::longjmp(way_out, 1); });
  if (setjmp(way_out) == 0) MPI_Send(exchange.out.data(), few, MPI_BYTE, ranks(), 0, MPI_COMM_WORLD);
  EXPECT_EQ(errors.classes(), std::vector<int>{MPI_ERR_RANK});
  const std::uint64_t waits = driver::device_waits_of_this_thread();
  exchange.run();
  EXPECT_GT(driver::device_waits_of_this_thread(), waits);
}

}  // namespace
}  // namespace mpimedic::test
