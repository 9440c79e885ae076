// What --direct adds to the calls: it numbers all messages, and sends none of the bytes that have gone
// direct.
#include "guard/direct/communicators.hpp"
#include "guard/direct/node.hpp"
#include "guard/direct/numbered_requests.hpp"
#include "guard/process/output.hpp"
#include "guard/serve/handlers.hpp"
#include "record/format.hpp"
#include "record/settings.hpp"

namespace mpimedic::guard::serve {
namespace {

Handle handle_at(const Invocation& invocation, Index index, Handle otherwise) {
  return index != none && invocation.pointer(index) != nullptr ? abi::load_handle(invocation.pointer(index))
                                                               : otherwise;
}

int post_empty(const abi::Function& send, const Invocation& invocation, void* request) {
  const Roles& at = invocation.call->at;
  return send(nullptr, 0, abi::predefined().byte_type, invocation.integer(at.dest),
              invocation.integer(at.send_tag), invocation.handle(at.comm), request);
}

}  // namespace

void start_direct(const direct::JobName& job) {
  if (const char* obstacle = direct::join_node(job)) {
    if (record::is_first_on_node())
      write_record(record::event::note, {},
                   Line("--direct is off, so GPU messages are staged: %s", obstacle));
  } else if (direct::is_on()) {
    direct::know_world();
  }
}

int numbered(Invocation& invocation, Handler handler) {
  const Call& call = *invocation.call;
  const Roles& at = call.at;
  const Handle no_request = abi::predefined().request_null;
  if (at.source != none || call.kind == Kind::start) direct::check_that_no_message_is_lost();
  direct::Posting posting(invocation);
  if (call.contact == Contact::cancel && !direct::allow_cancel(handle_at(invocation, 0, no_request)))
    return abi::success;
  if (call.kind == Kind::request_free) direct::forget_request(handle_at(invocation, at.request, no_request));
  if (call.contact == Contact::probe && at.message != none) {
    direct::end_channels_from(invocation.handle(at.comm), invocation.integer(at.source),
                              invocation.integer(at.receive_tag));
  }
  std::optional<direct::Derivation> derivation;
  if (call.contact == Contact::collective && at.newcomm != none)
    derivation.emplace(invocation.handle(at.comm));

  const Invocation original = invocation;
  const int result = handler(invocation, posting);
  if (result != abi::success) return result;
  if (id_of(call) == CallId::MPI_Comm_set_info) direct::heed_hints(invocation.handle(at.comm));
  if (derivation) derivation->made(handle_at(invocation, at.newcomm, abi::predefined().comm_null));
  posting.succeeded(makes_request(call) ? handle_at(invocation, at.request, no_request) : no_request);
  posting.allow_repeats(original);
  return result;
}

// Its receive has been posted, so it may be a standard send whatever its mode. It is on its way before
// another thread's send is let in, and before the receive of an MPI_Sendrecv waits.
int forward_after_direct_send(Invocation& invocation, direct::Posting& posting) {
  abi::HandleSlot request;
  if (const int error = post_empty(pmpi::Isend, invocation, request.address()); error != abi::success)
    return error;
  posting.send().let_go();
  invocation.set(invocation.call->at.dest, abi::constants().proc_null);
  const int result = invocation.forward();
  const int sent = pmpi::Wait(request.address(), abi::constants().status_ignore);
  return result != abi::success ? result : sent;
}

void make_empty_twin(const Invocation& invocation, Operation& operation, direct::Posting& posting) {
  abi::HandleSlot request;
  if (post_empty(pmpi::Send_init, invocation, request.address()) == abi::success) {
    operation.set_empty_twin(request.get());
  } else {
    posting.forbid_direct();
  }
}

}  // namespace mpimedic::guard::serve
