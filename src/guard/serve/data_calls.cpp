// Messages, collectives, packing and file access with a GPU buffer.
#include <map>
#include <mutex>

#include "guard/process/immortal.hpp"
#include "guard/requests/registry.hpp"
#include "guard/serve/handlers.hpp"
#include "guard/staging/wire_type.hpp"

namespace mpimedic::guard::serve {
namespace {

// A file has at most one split collective in progress.
class SplitCollectives {
 public:
  void put(Word file, const SharedOperation& operation) {
    const std::lock_guard lock(mutex_);
    store_or_keep(operation, [&] { operations_[file] = operation; });
  }

  SharedOperation take(Word file) {
    const std::lock_guard lock(mutex_);
    auto node = operations_.extract(file);
    return node.empty() ? nullptr : std::move(node.mapped());
  }

 private:
  std::mutex mutex_;
  std::map<Word, SharedOperation> operations_;
};

std::int64_t pack_position(const Invocation& invocation) {
  return invocation.element(invocation.call->at.position, 0, invocation.call->buffers().back().wide_count);
}

// Unpacking external32 consumes another number of bytes than it writes.
bool position_counts_written_bytes(const Call& call) {
  return call.at.position != none &&
         (call.at.datarep == none || call.buffers().back().access == Access::write);
}

// MPIs give all operations that complete at once the same handle. A receive has its own, for its status.
bool may_share_its_handle(const Call& call, const Operation& operation) {
  const bool has_status =
      call.at.fh != none || (operation.is_written() && is_point_to_point(call, call.buffers().back()));
  return !operation.persistent() && !has_status;
}

}  // namespace

int blocking(Invocation& invocation, const GpuBuffers& gpu, direct::Posting& posting) {
  const Call& call = *invocation.call;
  Passage passage(invocation, gpu);
  passage.depart(posting);

  Outcome outcome;
  abi::StatusSlot own_status;
  if (passage.staging().needs_status()) {
    if (invocation.arguments[call.at.status] == abi::constants().status_ignore)
      invocation.set(call.at.status, &own_status);
    outcome.status = invocation.pointer(call.at.status);
  }
  const bool by_position = position_counts_written_bytes(call);
  const std::int64_t position_before = by_position ? pack_position(invocation) : 0;
  outcome.error =
      passage.has_sent_direct() ? forward_after_direct_send(invocation, posting) : invocation.forward();
  if (by_position) outcome.packed_bytes = pack_position(invocation) - position_before;
  passage.deliver(outcome);
  return outcome.error;
}

void clear_request(const Invocation& invocation) {
  const Index request = invocation.call->at.request;
  if (request != none && invocation.pointer(request) != nullptr)
    abi::store_handle(invocation.pointer(request), 0, abi::predefined().request_null);
}

void follow_request(const Invocation& invocation, const SharedOperation& operation) {
  const Handle request = abi::load_handle(invocation.pointer(invocation.call->at.request));
  if (request == abi::predefined().request_null) return;
  if (may_share_its_handle(*invocation.call, *operation)) {
    int done = 0;
    abi::StatusSlot status;
    const int error = pmpi::Request_get_status(request, &done, &status);
    if (done != 0) return operation->finish({error});
  }
  requests::track(request, operation);
}

int with_request(Invocation& invocation, const GpuBuffers& gpu, direct::Posting& posting) {
  clear_request(invocation);
  const SharedOperation operation = Operation::make(invocation, gpu, posting);
  if (operation->has_sent_direct()) invocation.set(invocation.call->at.count, 0);
  const int result = invocation.forward();
  if (result != abi::success) return result;
  if (posting.may_send_direct_at_starts()) make_empty_twin(invocation, *operation, posting);
  follow_request(invocation, operation);
  return result;
}

int split_begin(Invocation& invocation, const GpuBuffers& gpu) {
  const SharedOperation operation = Operation::make(invocation, gpu);
  const int result = invocation.forward();
  if (result == abi::success)
    immortal<SplitCollectives>().put(invocation.arguments[invocation.call->at.fh], operation);
  return result;
}

// No MPI uses the buffer argument here: it is there for Fortran compilers.
int split_end(Invocation& invocation) {
  const SharedOperation operation =
      immortal<SplitCollectives>().take(invocation.arguments[invocation.call->at.fh]);
  const int result = invocation.forward();
  if (operation) operation->finish({result});
  return result;
}

}  // namespace mpimedic::guard::serve
