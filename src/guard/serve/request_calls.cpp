// Freeing requests and their communicator, and the partitions of partitioned ones.
#include "guard/requests/orphans.hpp"
#include "guard/serve/claimed_requests.hpp"
#include "guard/serve/handlers.hpp"

namespace mpimedic::guard::serve {
namespace {

SharedOperation polled_operation(const Invocation& invocation) {
  return requests::find(invocation.handle(invocation.call->at.polled));
}

void fetch_ready_partitions(const Invocation& invocation, Operation& operation) {
  const Roles& at = invocation.call->at;
  if (at.partitions == none) {
    // One partition or a range: all that comes before the request.
    return operation.move_partitions(invocation.integer(0),
                                     invocation.integer(static_cast<Index>(at.polled - 1)));
  }
  const int* list = invocation.pointer<int>(at.partitions);
  for (int i = 0; list != nullptr && i < invocation.integer(at.count); ++i)
    operation.move_partitions(list[i], list[i]);
}

}  // namespace

int request_free(Invocation& invocation) {
  const ClaimedRequests claimed(invocation);
  const requests::Claim::Item* item = claimed->at(0);
  if (item == nullptr) return invocation.forward();
  if (const Handle twin = item->operation->empty_twin(); twin != 0 && twin != abi::predefined().request_null)
    pmpi::Request_free(abi::HandleSlot(twin).address());
  // A send that has gone direct has no more use for its memory.
  if (!item->operation->in_flight() || item->operation->has_sent_direct()) return invocation.forward();
  // Once it is freed, the program may reuse the buffer of a receive that it knows to be over.
  int done = 0;
  abi::StatusSlot status;
  const int error = pmpi::Request_get_status(item->request, &done, &status);
  if (done != 0) {
    const std::optional<Failure> failure = attempt([&] { item->operation->finish({error, &status}); });
    const int result = invocation.forward();
    return failure ? item->operation->fail(*failure) : result;
  }
  orphans::adopt(item->request, item->operation);
  abi::store_handle(invocation.pointer(invocation.call->at.request), 0, abi::predefined().request_null);
  orphans::collect_if_many();
  return abi::success;
}

int comm_free(Invocation& invocation) {
  if (invocation.pointer(0) == nullptr) return invocation.forward();
  const ErrorOwner comm{&pmpi::Comm_call_errhandler, abi::load_handle(invocation.pointer(0))};
  for (const SharedOperation& operation : requests::of_communicator(comm.handle)) {
    operation->change_owner(comm.heir(pmpi::Comm_get_errhandler));
  }
  return invocation.forward();
}

// MPI waits here until the communicator has no request left, and that includes those that we hold.
int comm_disconnect(Invocation& invocation) {
  if (invocation.pointer(0) != nullptr) orphans::wait_for_all_on(abi::load_handle(invocation.pointer(0)));
  return comm_free(invocation);
}

int partition_ready(Invocation& invocation) {
  const SharedOperation operation = polled_operation(invocation);
  if (operation && !operation->is_written()) {
    if (const auto failure = attempt([&] { fetch_ready_partitions(invocation, *operation); }))
      return operation->fail(*failure);
  }
  return invocation.forward();
}

int partition_arrived(Invocation& invocation) {
  const SharedOperation operation = polled_operation(invocation);
  const int result = invocation.forward();
  if (!operation || !operation->is_written() || result != abi::success ||
      *invocation.pointer<int>(invocation.call->at.flag) == 0) {
    return result;
  }
  const int partition = invocation.integer(1);
  const std::optional<Failure> failure = attempt([&] { operation->move_partitions(partition, partition); });
  return failure ? operation->fail(*failure) : result;
}

}  // namespace mpimedic::guard::serve
