#include "device/deferred.hpp"
#include "guard/datatype/plan.hpp"
#include "guard/ledger/objects.hpp"
#include "guard/process/activity.hpp"
#include "guard/process/outstanding.hpp"
#include "guard/process/settings.hpp"
#include "guard/route/proofs.hpp"
#include "guard/serve/handlers.hpp"

namespace mpimedic::guard::serve {
namespace {

// Intel's GPU addresses are negative as numbers, and the kernel refuses those even for no bytes. MPICH then
// never completes a nonblocking read or write.
void replace_empty_file_buffer(Invocation& invocation) {
  static constinit std::byte unused{};
  const Call& call = *invocation.call;
  if (call.at.fh == none || call.buffer_count == 0 || !record::stages(settings().mode)) return;
  const Buffer& buffer = call.buffers().front();
  if (invocation.arguments[buffer.pointer] >= 0) return;
  const Operand operand(invocation, buffer);
  if (operand.block_count() == 0 || operand.block(0).count == 0) invocation.set(buffer.pointer, &unused);
}

// Also with those that MPI takes as they are. The other end of a call on a window may be a shadow.
int without_gpu_buffers(Invocation& invocation) {
  replace_empty_file_buffer(invocation);
  const Kind kind = invocation.call->kind;
  if (kind == Kind::one_sided) return one_sided(invocation, {});
  return kind == Kind::window_create && record::stages(settings().mode) ? window_create(invocation, {})
                                                                        : invocation.forward();
}

// A collective that the ranks do not do by themselves goes on as any other call.
template <class ByMpi>
int by_team_or(const Invocation& invocation, const GpuBuffers& gpu, bool is_willing, const ByMpi& by_mpi) {
  if (invocation.call->pattern == Pattern::none || !activity::has_used_gpu()) return by_mpi();
  JumpSafe<collective::Meeting> meeting(rank_state().collectives, rank_state().node, invocation, gpu);
  if (meeting->hold(is_willing)) return abi::success;
  const int result = by_mpi();
  if (result == abi::success) meeting->finish();
  return result;
}

int by_route(Invocation& invocation, const GpuBuffers& gpu) {
  if (!gpu.any()) return by_team_or(invocation, gpu, true, [&] { return without_gpu_buffers(invocation); });
  activity::note_buffer_on(*gpu.memory[gpu.first()]);
  const RouteChoice choice = choose_route(invocation, gpu, rank_state().node);
  if (choice.kind == RouteChoice::native)
    return by_team_or(invocation, gpu, false,
                      [&] { return pass_through(invocation, gpu, without_gpu_buffers); });
  if (const std::optional<int> error = gpu.check_types(invocation)) return *error;

  switch (invocation.call->kind) {
    case Kind::blocking:
      return by_team_or(invocation, gpu, true, [&] { return blocking(invocation, gpu, choice); });
    case Kind::one_sided: return one_sided(invocation, gpu);
    case Kind::split_begin: return split_begin(invocation, gpu);
    case Kind::window_create: return window_create(invocation, gpu);
    case Kind::window_attach: return window_attach(invocation, gpu);
    case Kind::buffer_attach: return buffer_attach(invocation);
    default: return with_request(invocation, gpu, choice);
  }
}

int with_buffers(Invocation& invocation) {
  if (!device::driver_loaded()) return invocation.forward();
  const Call& call = *invocation.call;
  if (call.buffer_count == 0) return without_gpu_buffers(invocation);
  const GpuBuffers gpu = GpuBuffers::of(invocation);
  const Buffer& last = call.buffers().back();
  if (outstanding.offers == 0 || call.kind != Kind::blocking || !is_received_into(call, last) ||
      gpu.memory[call.buffer_count - 1])
    return by_route(invocation, gpu);

  // This host receive could get the token of a direct message.
  abi::StatusSlot own_status;
  if (invocation.arguments[call.at.status] == abi::constants().status_ignore)
    invocation.set(call.at.status, &own_status);
  const int result = by_route(invocation, gpu);
  if (result == abi::success && invocation.pointer(call.at.status) != nullptr &&
      invocation.number(last.count, last.wide_count) > 0)
    direct::check_for_stray_token(invocation.pointer(call.at.status), invocation.arguments[last.pointer],
                                  invocation.handle(last.type));
  return result;
}

// Under --gpu=native the guard does not know these requests' buffers.
void wait_for_gpu_if_native() {
  if (settings().mode == record::GpuMode::native) wait_for_gpu_if_asked(nullptr);
}

// Before, since another thread may get the handle at once; and after, since a delete callback may use the
// type.
int type_free(const Invocation& invocation) {
  const Handle type = invocation.handle_at(0, 0);
  doubt_derived_plan(type);
  ledger::note_freeing(invocation);
  const int result = invocation.forward();
  doubt_derived_plan(type);
  return result;
}

int by_kind(Invocation& invocation) {
  switch (invocation.call->kind) {
    case Kind::blocking:
    case Kind::nonblocking:
    case Kind::persistent:
    case Kind::partitioned:
    case Kind::one_sided:
    case Kind::split_begin:
    case Kind::window_create:
    case Kind::window_attach:
    case Kind::buffer_attach: return with_buffers(invocation);
    case Kind::split_end: return split_end(invocation);
    case Kind::completion: return completion(invocation);
    case Kind::start: return wait_for_gpu_if_native(), start(invocation);
    case Kind::request_free: return request_free(invocation);
    case Kind::partition_ready: return wait_for_gpu_if_native(), partition_ready(invocation);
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
    case Kind::spawn: return spawn(invocation);
    case Kind::cancel: return cancel(invocation);
    case Kind::comm_info: return comm_set_info(invocation);
    case Kind::synchronising:
    case Kind::probe:
    case Kind::type_free:
    case Kind::comm_error_handler:
    case Kind::watched: break;
  }
  return invocation.forward();
}

bool is_local(const Call& call) {
  return call.at.position != none || (call.at.op != none && call.at.comm == none);
}

// A peer may conclude from this call that what this rank has stored is ready. Or the call waits for a peer,
// which is polling for that. Calls on windows decide for themselves.
bool tells_peers(const Call& call) {
  switch (call.kind) {
    case Kind::blocking: return !is_local(call);
    case Kind::nonblocking:
    case Kind::start:
    case Kind::completion:
    case Kind::probe:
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

// Advances all that has no call of its own.
void progress(const Invocation& invocation, int result) {
  const Call& call = *invocation.call;
  if (!hears_from_peers(call)) return;
  RankState& rank = rank_state();
  rank.freed_requests.deliver();
  if (call.kind == Kind::window_sync || call.kind == Kind::window_free) return;
  // Nothing is due in a new window, and an error over it would hide from the program that it exists.
  const bool made_window = call.kind == Kind::window_create && result == abi::success;
  rank.windows.refresh_lockable(made_window ? rank.windows.find(new_window(invocation)).get() : nullptr);
}

int serve_and_catch_up(Invocation& invocation) {
  if (id_of(*invocation.call) == CallId::MPI_Intercomm_merge) note_merged_communicator();
  if (tells_peers(*invocation.call)) rank_state().windows.publish_lockable(nullptr);
  const int result = by_kind(invocation);
  progress(invocation, result);
  return result;
}

}  // namespace

int dispatch(Invocation& invocation) {
  const Kind kind = invocation.call->kind;
  if (kind == Kind::type_free) return type_free(invocation);
  // For programs that start MPI in another way than MPI_Init.
  if (kind != Kind::init && kind != Kind::gpu_query && rank_state().calls_inside_init == 0)
    activity::announce();
  activity::check_thread_for_gpu_use();
  int result = abi::success;
  const std::optional<Failure> failure = attempt([&] { result = serve_and_catch_up(invocation); });
  device::start_deferred();
  return failure ? fail(invocation, *failure) : result;
}

[[gnu::noinline]] int catch_up(const Invocation& invocation, int result) {
  const std::optional<Failure> failure = attempt([&] { progress(invocation, result); });
  return failure ? fail(invocation, *failure) : result;
}

}  // namespace mpimedic::guard::serve
