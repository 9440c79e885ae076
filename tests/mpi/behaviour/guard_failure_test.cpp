// Rule 8: a lasting driver error or a lack of memory is an MPI error, never wrong data. Each rank talks to
// itself here, so that a call that fails leaves no peer waiting.
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <fstream>

#include "mpi/behaviour/errors.hpp"
#include "mpi/behaviour/ring.hpp"

namespace mpimedic::test {
namespace {

// Moves `count` elements of `type` from `out` to `in`, and returns the first error.
using Transfer = std::function<int(const void* out, void* in, int count, MPI_Datatype type, MPI_Comm comm)>;

int by_sendrecv(const void* out, void* in, int count, MPI_Datatype type, MPI_Comm comm) {
  return MPI_Sendrecv(out, count, type, 0, 0, in, count, type, 0, 0, comm, MPI_STATUS_IGNORE);
}

// Takes whatever a failed transfer left on its way.
void drain(MPI_Comm comm) {
  int found = 0;
  MPI_Status status{};
  MPI_Iprobe(0, 0, comm, &found, &status);
  if (found == 0) return;
  int size = 0;
  MPI_Get_count(&status, MPI_BYTE, &size);
  MPI_Recv(Bytes(size).data(), size, MPI_BYTE, 0, 0, comm, MPI_STATUS_IGNORE);
}

// Breaks the driver at the first call of the transfer, then at the second, and so on to its last.
void expect_error_or_right_data(const Transfer& transfer) {
  const Communicator comm = Communicator::duplicate(MPI_COMM_SELF);
  for (const Type& type : {Type(MPI_INT), ints_with_holes()}) {
    int errors_seen = 0;
    bool injected = true;
    for (std::uint64_t nth = 1; injected; ++nth) {
      const Field field{few, 0, type};
      Buffer out(Memory::device, span_of(field));
      const Buffer in(Memory::device, span_of(field));
      fill(out, field, nth);
      const ErrorRecorder errors(comm);
      int result = MPI_SUCCESS;
      {
        const driver::InjectedFailure failure(driver::Role::any, nth);
        result = transfer(out.data(), in.data(), few, type, comm);
        injected = failure.happened();
      }
      SCOPED_TRACE("driver call " + std::to_string(nth));
      EXPECT_EQ(errors.classes().size(), result == MPI_SUCCESS ? 0 : 1);
      EXPECT_TRUE(injected || result == MPI_SUCCESS);
      if (result == MPI_SUCCESS) {
        EXPECT_EQ(difference(in.image(), out.image(), in.origin()), "");
      }
      errors_seen += result == MPI_SUCCESS ? 0 : 1;
      drain(comm);
      // Popping the context is a driver call too, and may have been the one that failed.
      if (driver::has(driver::Capability::contexts))
        driver::call("cuCtxSetCurrent", driver::primary_context(0));
    }
    EXPECT_GT(errors_seen, 0);
  }
}

TEST(DriverFailure, InABlockingCall) {
  NEEDS_SIMULATOR();
  expect_error_or_right_data(by_sendrecv);
}

TEST(DriverFailure, InACollective) {
  NEEDS_SIMULATOR();
  expect_error_or_right_data([](const void* out, void* in, int count, MPI_Datatype type, MPI_Comm comm) {
    return MPI_Allgather(out, count, type, in, count, type, comm);
  });
}

// `finish` completes the receive that `post` made.
void expect_request_fails_cleanly(decltype(MPI_Irecv) post, const std::function<int(MPI_Request*)>& finish) {
  expect_error_or_right_data([&](const void* out, void* in, int count, MPI_Datatype type, MPI_Comm comm) {
    MPI_Request send = MPI_REQUEST_NULL;
    MPI_Request receive = MPI_REQUEST_NULL;
    int result = MPI_Isend(out, count, type, 0, 0, comm, &send);
    if (result != MPI_SUCCESS) return result;
    result = post(in, count, type, 0, 0, comm, &receive);
    if (result == MPI_SUCCESS) result = finish(&receive);
    if (receive != MPI_REQUEST_NULL) MPI_Request_free(&receive);
    drain(comm);
    wait_for(send);
    return result;
  });
}

TEST(DriverFailure, InWait) {
  NEEDS_SIMULATOR();
  expect_request_fails_cleanly(MPI_Irecv,
                               [](MPI_Request* receive) { return MPI_Wait(receive, MPI_STATUS_IGNORE); });
}

TEST(DriverFailure, InWaitallIsAnErrorInTheStatus) {
  NEEDS_SIMULATOR();
  expect_request_fails_cleanly(MPI_Irecv, [](MPI_Request* receive) {
    MPI_Status status{};
    const int result = MPI_Waitall(1, receive, &status);
    EXPECT_TRUE(result == MPI_SUCCESS ||
                (error_class(result) == MPI_ERR_IN_STATUS && status.MPI_ERROR != MPI_SUCCESS));
    return result;
  });
}

TEST(DriverFailure, InAPersistentRequest) {
  NEEDS_SIMULATOR();
  expect_request_fails_cleanly(MPI_Recv_init, [](MPI_Request* receive) {
    const int result = MPI_Start(receive);
    return result != MPI_SUCCESS ? result : MPI_Wait(receive, MPI_STATUS_IGNORE);
  });
}

TEST(DriverFailure, ToPinFallsBackOnPageableMemory) {
  NEEDS_SIMULATOR();
  const Exchange exchange(3 << 20);
  const driver::InjectedFailure failure(driver::Role::pin, 0);
  exchange.run();
  EXPECT_TRUE(exchange.arrived());
}

// Lets the address space grow by no more than `headroom`, for a scope.
class AddressSpaceLimit {
 public:
  explicit AddressSpaceLimit(std::size_t headroom) {
    std::size_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    getrlimit(RLIMIT_AS, &earlier_);
    const rlimit lowered{pages * getpagesize() + headroom, earlier_.rlim_max};
    setrlimit(RLIMIT_AS, &lowered);
  }
  ~AddressSpaceLimit() { setrlimit(RLIMIT_AS, &earlier_); }

 private:
  rlimit earlier_{};
};

TEST(LowPinnedLimit, NoPageableMemoryEitherIsAnError) {
  NEEDS_SIMULATOR();
  constexpr int size = 256 << 20;
  const Exchange later(few);
  const driver::Allocation memory(Memory::device, std::size_t{2} * size);
  std::byte* halves = memory.data();
  const Communicator comm = Communicator::duplicate(MPI_COMM_SELF);
  const ErrorRecorder errors(comm);
  {
    const AddressSpaceLimit limit(16 << 20);
    MPI_Request request = MPI_REQUEST_NULL;
    const std::array results{by_sendrecv(halves, halves + size, size, MPI_BYTE, comm),
                             MPI_Irecv(halves, size, MPI_BYTE, 0, 0, comm, &request),
                             MPI_Allreduce(halves, halves + size, size, MPI_BYTE, MPI_BOR, comm)};
    for (const int result : results) EXPECT_NE(result, MPI_SUCCESS);
    EXPECT_EQ(errors.classes().size(), results.size());
  }
  later.run();
  EXPECT_TRUE(later.arrived());
}

// For MPICH the guard would rather send these in their own layout, for which there is no room.
TEST(AddressSpace, SufficesForMixedTypesThatLieFarApart) {
  NEEDS_SIMULATOR();
  constexpr MPI_Aint distance = 1 << 30;
  constexpr int size = sizeof(int) + sizeof(double);
  const Type far_apart = structure({{1, 0, MPI_INT}, {1, distance, MPI_DOUBLE}});
  const Type side_by_side = structure({{1, 0, MPI_INT}, {1, sizeof(int), MPI_DOUBLE}});
  const Bytes sent = outgoing(size);
  const driver::Allocation memory(Memory::device, distance + sizeof(double));
  std::byte* out = memory.data();
  driver::copy(out, sent.data(), sizeof(int), 0);
  driver::copy(out + distance, sent.data() + sizeof(int), sizeof(double), 0);
  Bytes received(size);
  const Communicator comm = Communicator::duplicate(MPI_COMM_SELF);
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  {
    const AddressSpaceLimit limit(64 << 20);
    EXPECT_EQ(MPI_Sendrecv(out, 1, far_apart, 0, 0, received.data(), 1, side_by_side, 0, 0, comm,
                           MPI_STATUS_IGNORE),
              MPI_SUCCESS);
  }
  EXPECT_EQ(received, sent);
}

// From contiguous memory MPICH would cut a pair in two, which a host receiver cannot take.
TEST(AddressSpace, ALongMessageOfPairsThatLieFarApartIsRightOrRefused) {
  NEEDS_SIMULATOR();
  constexpr MPI_Aint distance = 1 << 30;
  const Type pairs = strided(3, 1, 2, MPI_SHORT_INT);
  const MPI_Aint length = many * extent_of(pairs);
  const Type far_apart = structure({{many, 0, pairs}, {1, distance, MPI_SHORT}});
  const Type near = structure({{many, 0, pairs}, {1, length, MPI_SHORT}});
  const Bytes sent = outgoing(length + sizeof(short));
  const driver::Allocation memory(Memory::device, distance + sizeof(short));
  std::byte* out = memory.data();
  driver::copy(out, sent.data(), length, 0);
  driver::copy(out + distance, sent.data() + length, sizeof(short), 0);
  const Communicator comm = Communicator::duplicate(MPI_COMM_SELF);
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  Bytes from_the_host(sent.size());
  MPI_Sendrecv(sent.data(), 1, near, 0, 0, from_the_host.data(), 1, near, 0, 0, comm, MPI_STATUS_IGNORE);
  Bytes received(sent.size());
  {
    const AddressSpaceLimit limit(512 << 20);
    const int error =
        MPI_Sendrecv(out, 1, far_apart, 0, 0, received.data(), 1, near, 0, 0, comm, MPI_STATUS_IGNORE);
    EXPECT_EQ(error_class(error), is_open_mpi() ? MPI_SUCCESS : MPI_ERR_NO_MEM);
  }
  EXPECT_TRUE(received == (is_open_mpi() ? from_the_host : Bytes(sent.size())));
}

TEST(DriverFailure, OfAFreedReceiveFailsTheCallThatWouldDeliverIt) {
  NEEDS_SIMULATOR();
  const Communicator comm = Communicator::duplicate(MPI_COMM_SELF);
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  const Buffer in(Memory::device, few);
  MPI_Request receive = MPI_REQUEST_NULL;
  MPI_Irecv(in.data(), few, MPI_BYTE, 0, 0, comm, &receive);
  MPI_Request_free(&receive);
  const driver::InjectedFailure failure(driver::Role::small_upload, 1);
  const int sent = MPI_Ssend(outgoing(few).data(), few, MPI_BYTE, 0, 0, comm);
  EXPECT_EQ(error_class(sent != MPI_SUCCESS ? sent : MPI_Barrier(comm)), MPI_ERR_OTHER);
}

TEST(DriverFailure, IsReturnedAfterTheCommunicatorWasFreed) {
  NEEDS_SIMULATOR();
  const Buffer in(Memory::device, few);
  MPI_Request receive = MPI_REQUEST_NULL;
  {
    const Communicator comm = Communicator::duplicate(MPI_COMM_SELF);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Irecv(in.data(), few, MPI_BYTE, 0, 0, comm, &receive);
    MPI_Send(outgoing(few).data(), few, MPI_BYTE, 0, 0, comm);
  }
  const driver::InjectedFailure failure(driver::Role::small_upload, 1);
  EXPECT_EQ(error_class(MPI_Wait(&receive, MPI_STATUS_IGNORE)), MPI_ERR_OTHER);
}

}  // namespace
}  // namespace mpimedic::test
