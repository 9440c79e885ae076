// Stand-ins for the functions that this MPI lacks.
#include "guard/exports/intercept.hpp"
#include "guard/serve/rank_state.hpp"

namespace mpimedic::guard {
namespace {

// MPI_Request_get_status_all, _any and _some. They differ from the real ones in one thing: an inactive
// persistent request counts as complete, since nothing tells it from one.
int get_statuses(const Invocation& invocation) {
  const Roles& at = invocation.call->at;
  const bool all = at.index == none && at.outcount == none;
  void* statuses = invocation.pointer(at.statuses != none ? at.statuses : at.status);
  const auto get_status = [&](Handle request, int* done, int position) {
    const bool ignored = abi::to_word(statuses) == abi::constants().status_ignore;
    void* status = ignored ? statuses : abi::status_at(statuses, position);
    return serve_as(invocation, CallId::MPI_Request_get_status, invocation.entry,
                    {request, abi::to_word(done), abi::to_word(status)});
  };
  const auto store = [&](Index index, int value, int position = 0) {
    if (index != none) invocation.pointer<int>(index)[position] = value;
  };

  int active = 0;
  int complete = 0;
  store(at.index, abi::undefined);
  for (int i = 0; i < invocation.integer(at.count) && (complete == 0 || at.index == none); ++i) {
    const Handle request = abi::load_handle(invocation.pointer(at.requests), i);
    if (request == abi::predefined().request_null && !all) continue;
    ++active;
    int done = 0;
    if (const int error = get_status(request, &done, all ? i : complete); error != abi::success) return error;
    if (done == 0) continue;
    store(at.index, i);
    store(at.indices, i, complete++);
  }
  store(at.outcount, active > 0 ? complete : abi::undefined);
  store(at.flag, static_cast<int>(complete == active || (!all && complete > 0)));
  int done = 0;
  return active == 0 && at.index != none ? get_status(abi::predefined().request_null, &done, 0)
                                         : abi::success;
}

// Sends a packed copy that nobody waits for, so that one request, the receive's, is enough.
int send_copy(const Invocation& invocation, Word buffer, Word count, Word type, Word dest, Word tag) {
  if (static_cast<int>(dest) == abi::constants().proc_null) return abi::success;
  const Word comm = invocation.arguments[invocation.call->at.comm];
  int size = 0;
  if (const int error = pmpi::Pack_size(count, type, comm, &size); error != abi::success) return error;
  const auto copy = std::make_shared<std::vector<std::byte>>(size + 1);
  Invocation described = invocation;
  const SharedOperation send = Operation::make(described);
  send->keep(copy);

  int position = 0;
  int result =
      serve_as(invocation, CallId::MPI_Pack, Entry::pmpi,
               {buffer, count, type, abi::to_word(copy->data()), size, abi::to_word(&position), comm});
  abi::HandleSlot request;
  if (result == abi::success) {
    result = serve_as(invocation, CallId::MPI_Isend, Entry::pmpi,
                      {abi::to_word(copy->data()), position, abi::predefined().packed_type, dest, tag, comm,
                       abi::to_word(request.address())});
  }
  if (result != abi::success) return result;
  serve::rank_state().freed_requests.adopt(request.get(), send);
  return result;
}

int isendrecv(const Invocation& invocation) {
  const Arguments& all = invocation.arguments;
  const Buffer& sent = invocation.call->buffers().front();
  const Buffer& received = invocation.call->buffers().back();
  // Each rank is followed by its tag.
  const int result = send_copy(invocation, all[sent.pointer], all[sent.count], all[sent.type],
                               all[sent.read_for], all[sent.read_for + 1]);
  if (result != abi::success) return result;
  return serve_as(
      invocation, CallId::MPI_Irecv, invocation.entry,
      {all[received.pointer], all[received.count], all[received.type], all[received.written_by],
       all[received.written_by + 1], all[invocation.call->at.comm], all[invocation.call->at.request]});
}

int build_from_others(const Invocation& invocation) {
  if (invocation.call->large) return call_with_small_counts(invocation);
  switch (id_of(*invocation.call)) {
    case CallId::MPI_Request_get_status_all:
    case CallId::MPI_Request_get_status_any:
    case CallId::MPI_Request_get_status_some: return get_statuses(invocation);
    case CallId::MPI_Isendrecv:
    case CallId::MPI_Isendrecv_replace: return isendrecv(invocation);
    default:
      throw Failure(Reason::unsupported,
                    "%s does not have this function; mpimedic defines its name, but cannot stand in for it",
                    abi::find_library()->path);
  }
}

}  // namespace

int emulate(Invocation& invocation) {
  int result = abi::success;
  const std::optional<Failure> failure = attempt([&] { result = build_from_others(invocation); });
  return failure ? fail(invocation, *failure) : result;
}

}  // namespace mpimedic::guard
