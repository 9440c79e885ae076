#include "guard/serve/dispatch.hpp"

#include "guard/datatype/plan.hpp"
#include "guard/direct/node.hpp"
#include "guard/process/activity.hpp"
#include "guard/process/bookmarks.hpp"
#include "guard/process/settings.hpp"
#include "guard/requests/orphans.hpp"
#include "guard/serve/handlers.hpp"
#include "guard/serve/proofs.hpp"
#include "guard/windows/window.hpp"

namespace mpimedic::guard::serve {
namespace {

// A profiler, or MPI itself, may pass the buffer through our wrappers again. It counts once.
int pass_through(const Invocation& invocation, const GpuBuffers& gpu) {
  static constinit thread_local bool inside = false;
  if (inside) return invocation.forward();
  struct Scope {
    ~Scope() { inside = false; }
  };
  activity::count_native_call(*invocation.call, gpu.memory[gpu.first()]->kind);
  inside = true;
  const Scope scope;
  return invocation.forward();
}

[[noreturn]] void forbid(const Call& call, const GpuBuffers& gpu) {
  const std::string_view argument = call.parameter(call.buffers()[gpu.first()].pointer);
  throw Failure(Reason::strict, "%.*s is %s memory, which --gpu=strict forbids",
                static_cast<int>(argument.size()), argument.data(), name_of(gpu.memory[gpu.first()]->kind));
}

int with_buffers(Invocation& invocation, direct::Posting& posting) {
  if (!driver_loaded_by_now()) return invocation.forward();
  const GpuBuffers gpu = GpuBuffers::of(invocation);
  if (!gpu.any()) return invocation.forward();
  activity::note_gpu_use();
  if (settings().mode == record::GpuMode::native) return pass_through(invocation, gpu);
  if (settings().mode == record::GpuMode::strict) forbid(*invocation.call, gpu);
  if (settings().mode == record::GpuMode::automatic && is_proven(invocation, gpu))
    return pass_through(invocation, gpu);
  if (settings().tell_setup) tell_setup_key();
  if (const std::optional<int> error = gpu.check_types(invocation)) return *error;
  if (invocation.call->contact == Contact::message)
    posting.look_up_peers(invocation.handle(invocation.call->at.comm));

  switch (invocation.call->kind) {
    case Kind::blocking: return blocking(invocation, gpu, posting);
    case Kind::one_sided: return one_sided(invocation, gpu);
    case Kind::split_begin: return split_begin(invocation, gpu);
    case Kind::window_create: return window_create(invocation, gpu);
    case Kind::window_attach: return window_attach(invocation, gpu);
    case Kind::buffer_attach: return buffer_attach(invocation);
    default: return with_request(invocation, gpu, posting);
  }
}

// Before, since another thread may get the handle at once; and after, since a delete callback may use the
// type.
int type_free(const Invocation& invocation) {
  const Handle type = invocation.pointer(0) != nullptr ? abi::load_handle(invocation.pointer(0)) : 0;
  doubt_derived_plan(type);
  const int result = invocation.forward();
  doubt_derived_plan(type);
  return result;
}

int by_kind(Invocation& invocation, direct::Posting& posting) {
  switch (invocation.call->kind) {
    case Kind::blocking:
    case Kind::nonblocking:
    case Kind::persistent:
    case Kind::partitioned:
    case Kind::one_sided:
    case Kind::split_begin:
    case Kind::window_create:
    case Kind::window_attach:
    case Kind::buffer_attach: return with_buffers(invocation, posting);
    case Kind::split_end: return split_end(invocation);
    case Kind::completion: return completion(invocation);
    case Kind::start: return start(invocation);
    case Kind::request_free: return request_free(invocation);
    case Kind::partition_ready: return partition_ready(invocation);
    case Kind::partition_arrived: return partition_arrived(invocation);
    case Kind::window_sync: return window_sync(invocation);
    case Kind::window_free: return window_free(invocation);
    case Kind::window_attribute: return window_attribute(invocation);
    case Kind::window_info: return window_info(invocation);
    case Kind::comm_free: return comm_free(invocation);
    case Kind::comm_disconnect: return comm_disconnect(invocation);
    case Kind::buffer_detach: return buffer_detach(invocation);
    case Kind::init: return init(invocation);
    case Kind::finalize: return finalize(invocation);
    case Kind::session_finalize: return session_finalize(invocation);
    case Kind::abort: return abort(invocation);
    case Kind::gpu_query: return gpu_query(invocation);
    case Kind::synchronising:
    case Kind::probe:
    case Kind::type_free:
    case Kind::watched: break;
  }
  return invocation.forward();
}

bool is_local(const Call& call) {
  return call.at.position != none || (call.at.op != none && call.at.comm == none);
}

// A peer may conclude from this call that what this rank has stored is ready.
bool tells_peers(const Call& call) {
  switch (call.kind) {
    case Kind::blocking: return !is_local(call);
    case Kind::nonblocking:
    case Kind::start:
    case Kind::partition_ready:
    case Kind::window_create:
    case Kind::comm_disconnect:
    case Kind::synchronising: return true;
    default: return false;
  }
}

// The program may conclude from this call that a peer has finished sending or writing.
bool hears_from_peers(const Call& call) {
  switch (call.kind) {
    case Kind::blocking: return !is_local(call);
    case Kind::completion:
    case Kind::partition_arrived:
    case Kind::split_end:
    case Kind::window_create:
    case Kind::window_sync:
    case Kind::window_free:
    case Kind::buffer_detach:
    case Kind::comm_disconnect:
    case Kind::synchronising:
    case Kind::probe: return true;
    default: return false;
  }
}

void deliver_what_is_due(const Invocation& invocation, int result) {
  const Call& call = *invocation.call;
  if (!hears_from_peers(call)) return;
  orphans::collect();
  if (call.kind == Kind::window_sync || call.kind == Kind::window_free) return;
  // Nothing is due in a new window, and an error over it would hide from the program that it exists.
  const bool made_window = call.kind == Kind::window_create && result == abi::success;
  windows::refresh_lockable(made_window ? windows::find(new_window(invocation)).get() : nullptr);
}

int serve_and_catch_up(Invocation& invocation) {
  if (id_of(*invocation.call) == CallId::MPI_Intercomm_merge) note_merged_communicator();
  if (tells_peers(*invocation.call)) windows::publish_lockable(nullptr);
  direct::Posting unnumbered;
  const int result = direct::is_on() ? numbered(invocation, by_kind) : by_kind(invocation, unnumbered);
  deliver_what_is_due(invocation, result);
  return result;
}

}  // namespace

int dispatch(Invocation& invocation) {
  const Kind kind = invocation.call->kind;
  if (kind == Kind::type_free) return type_free(invocation);
  if (kind != Kind::init && kind != Kind::gpu_query) announce_unless_starting();
  activity::check_thread_for_gpu_use();
  int result = abi::success;
  const std::optional<Failure> failure = attempt([&] { result = serve_and_catch_up(invocation); });
  return failure ? fail(invocation, *failure) : result;
}

int catch_up(const Invocation& invocation, int result) {
  const std::optional<Failure> failure = attempt([&] { deliver_what_is_due(invocation, result); });
  return failure ? fail(invocation, *failure) : result;
}

}  // namespace mpimedic::guard::serve
