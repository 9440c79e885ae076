// MPI calls on GPU buffers from code that MPI itself has called.
#include <array>
#include <cstdlib>

#include "mpi/behaviour/errors.hpp"
#include "mpi/behaviour/ring.hpp"

namespace mpimedic::test {
namespace {

void exchange_with_self(const Exchange& exchange) {
  MPI_Sendrecv(exchange.out.data(), exchange.size, MPI_BYTE, 0, 0, exchange.in.data(), exchange.size,
               MPI_BYTE, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
}

int run_on_delete(MPI_Comm /*comm*/, int /*key*/, void* exchange, void* /*state*/) {
  return static_cast<const Exchange*>(exchange)->run();
}

int run_on_copy(MPI_Comm /*comm*/, int /*key*/, void* /*state*/, void* exchange, void* /*copy*/, int* keep) {
  *keep = 0;
  return static_cast<const Exchange*>(exchange)->run();
}

void set_attribute(MPI_Comm comm, MPI_Comm_copy_attr_function* on_copy,
                   MPI_Comm_delete_attr_function* on_delete, void* value) {
  int key = MPI_KEYVAL_INVALID;
  MPI_Comm_create_keyval(on_copy, on_delete, &key, nullptr);
  MPI_Comm_set_attr(comm, key, value);
  MPI_Comm_free_keyval(&key);
}

TEST(Callback, ThatDeletesAnAttribute) {
  Exchange exchange(few);
  set_attribute(Communicator::duplicate(MPI_COMM_WORLD), MPI_COMM_NULL_COPY_FN, run_on_delete, &exchange);
  EXPECT_TRUE(exchange.arrived());
}

TEST(Callback, ThatCopiesAnAttribute) {
  Exchange exchange(few);
  const Communicator original = Communicator::duplicate(MPI_COMM_SELF);
  set_attribute(original, run_on_copy, MPI_COMM_NULL_DELETE_FN, &exchange);
  Communicator::duplicate(original);
  EXPECT_TRUE(exchange.arrived());
}

// Libraries clean up this way. The check runs after the last test, and ends the job if it fails.
TEST(Callback, InsideFinalize) {
  const auto last_exchange = [](MPI_Comm, int, void*, void*) -> int {
    const Exchange exchange(few);
    exchange.run();
    if (!exchange.arrived()) abort_job("a message sent from a callback inside MPI_Finalize is wrong");
    return MPI_SUCCESS;
  };
  set_attribute(MPI_COMM_SELF, MPI_COMM_NULL_COPY_FN, last_exchange, nullptr);
}

// The message comes inside MPI_Finalize, so the check runs as the process exits.
TEST(AtTheEnd, AFreedReceiveReachesALaterMappingOfAReservation) {
  NEEDS_GPU();
  driver::start();
  using driver::MappedMemory;
  static const MappedMemory memory(2 * MappedMemory::page_bytes);
  static void* const place = static_cast<std::byte*>(memory.data()) + MappedMemory::page_bytes;
  static const Bytes sent = outgoing(few);
  MPI_Request receive = MPI_REQUEST_NULL;
  MPI_Irecv(place, few, MPI_BYTE, 0, 0, MPI_COMM_SELF, &receive);
  MPI_Request_free(&receive);
  const auto send = [](MPI_Comm, int, void*, void*) {
    return MPI_Send(sent.data(), few, MPI_BYTE, 0, 0, MPI_COMM_SELF);
  };
  set_attribute(MPI_COMM_SELF, MPI_COMM_NULL_COPY_FN, send, nullptr);
  const auto check = [] {
    Bytes received(few);
    driver::copy(received.data(), place, few, 0);
    if (received != sent) abort_job("a freed receive that ended inside MPI_Finalize has not reached the GPU");
  };
  EXPECT_EQ(std::atexit(check), 0);
}

TEST(Callback, ThatHandlesTheErrorOfAStagedCall) {
  const Exchange exchange(few);
  const ErrorRecorder errors(MPI_COMM_WORLD, [&] { exchange_with_self(exchange); });
  MPI_Send(exchange.out.data(), few, MPI_BYTE, ranks(), 0, MPI_COMM_WORLD);
  EXPECT_TRUE(holds(exchange.in, outgoing(few)));
}

TEST(Callback, OfAGeneralizedRequestAmongStagedOnes) {
  const auto query = [](void* exchange, MPI_Status* status) {
    exchange_with_self(*static_cast<const Exchange*>(exchange));
    MPI_Status_set_cancelled(status, 0);
    return MPI_Status_set_elements(status, MPI_BYTE, 0);
  };
  Exchange inner(few, 1);
  const Exchange outer(few, 2);
  std::array requests{outer.start_send(), MPI_REQUEST_NULL, outer.start_receive()};
  MPI_Grequest_start(
      query, [](void*) -> int { return MPI_SUCCESS; }, [](void*, int) -> int { return MPI_SUCCESS; }, &inner,
      &requests[1]);
  MPI_Grequest_complete(requests[1]);
  std::array<MPI_Status, 3> statuses{};
  MPI_Waitall(3, requests.data(), statuses.data());
  EXPECT_TRUE(holds(inner.in, outgoing(few, 1)));
  EXPECT_TRUE(outer.arrived());
}

}  // namespace
}  // namespace mpimedic::test
