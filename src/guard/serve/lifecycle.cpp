// The start and end of MPI, and its questions about GPU support.
#include "abi/gpu_claims.hpp"
#include "device/deferred.hpp"
#include "guard/crash/handler.hpp"
#include "guard/datatype/packed_types.hpp"
#include "guard/datatype/plan.hpp"
#include "guard/fatal/leaving.hpp"
#include "guard/process/activity.hpp"
#include "guard/process/output.hpp"
#include "guard/process/settings.hpp"
#include "guard/serve/handlers.hpp"
#include "guard/staging/transfer.hpp"
#include "guard/start/application_switches.hpp"
#include "guard/start/start.hpp"
#include "guard/usage/usage.hpp"
#include "guard/watch/watchdog.hpp"

namespace mpimedic::guard::serve {
namespace {

std::optional<record::GpuVendor> vendor_in_question(const Invocation& query) {
  switch (id_of(*query.call)) {
    case CallId::MPIX_Query_cuda_support: return record::GpuVendor::nvidia;
    case CallId::MPIX_Query_rocm_support:
    case CallId::MPIX_Query_hip_support: return record::GpuVendor::amd;
    case CallId::MPIX_Query_ze_support: return record::GpuVendor::intel;
    default: break;
  }
  const auto is_meant = [&](record::GpuVendor vendor) {
    return pmpi::gpu_query_kinds[vendor] == query.integer(0);
  };
  return record::GpuVendors::where(is_meant).only();
}

// A runtime that the program has not started cannot be tested.
bool will_copy(record::GpuVendor vendor) {
  if (!record::stages(settings().mode) || !start::may_promise(vendor)) return false;
  device::Backend* backend = device::driver_loaded() ? device::attached_backend(vendor) : nullptr;
  if (backend == nullptr || !backend->capabilities().needs_self_test) return true;
  const std::optional<device::Allocation> near = backend->any_device();
  bool can = true;
  attempt([&] { can = !near || can_copy(*near); });
  return can;
}

}  // namespace

int init(Invocation& invocation) {
  const device::LoaderMark before = device::last_library();
  // Before MPI starts, which may make a context for itself.
  activity::check_process_for_gpu_use();
  crash::watch_mpi_process();
  guard::start::before_init(invocation.call->name);
  activity::announce_init();
  RankState& rank = rank_state();
  if (rank.calls_inside_init++ == 0) rank.node.note_job();
  const int result = invocation.forward();
  --rank.calls_inside_init;
  if (result != abi::success) return result;
  guard::start::after_init(invocation.call->name);
  activity::announce();
  ledger::note_world();
  fatal::after_init();
  packed_types::start_keeping();
  device::watch_for_driver(device::hold_last_library(before));
  if (rank.calls_inside_init == 0) usage::start();
  return result;
}

// Staging stays usable: attribute destructors make MPI calls inside MPI_Finalize.
int finalize(Invocation& invocation) {
  fatal::before_finalize();
  activity::check_process_for_gpu_use();
  usage::report_at_finalize();
  RankState& rank = rank_state();
  int error = abi::success;
  for (const auto step : {&FreedRequests::deliver, &FreedRequests::release_all}) {
    if (const auto failure = attempt([&] { (rank.freed_requests.*step)(); }))
      error = fail(invocation, *failure);
  }
  packed_types::free_all();
  // A rank that is still in a reduction may yet ask for this one's deposits.
  if (rank.collectives.deposits.is_empty()) rank.node.leave();
  const int result = invocation.forward();
  rank.node.leave();
  if (const auto failure = attempt([&] { rank.freed_requests.deliver_released(); }))
    error = fail(*invocation.call, ErrorOwner{nullptr, 0}, *failure);
  // The program may reset its device next.
  device::wait_for_deferred();
  watch::stop_watchdog();
  fatal::after_finalize();
  forget_type_key();
  activity::summarise();
  return error != abi::success ? error : result;
}

int session_finalize(Invocation& invocation) {
  rank_state().freed_requests.deliver();
  activity::check_process_for_gpu_use();
  const int result = invocation.forward();
  forget_type_key();
  return result;
}

int abort(Invocation& invocation) {
  constexpr Index error_code = 1;
  crash::report_abort(invocation.call->name, invocation.integer(error_code));
  fatal::before_abort();
  activity::summarise();
  wait_until_output_is_read();
  return invocation.forward();
}

// MPIX_Query_X_support returns its answer. MPIX_GPU_query_support stores it, for one kind of GPU.
int gpu_query(Invocation& invocation) {
  const std::optional<record::GpuVendor> vendor = vendor_in_question(invocation);
  const bool served = vendor && will_copy(*vendor);
  if (!served && invocation.next != nullptr) return invocation.forward();
  // The MPI may have said yes under another name.
  const int answer = served || (vendor && activity::claimed_gpus().has_any(*vendor)) ? 1 : 0;
  const Index flag = invocation.call->at.flag;
  if (flag == none) return answer;
  *invocation.pointer<int>(flag) = answer;
  return abi::success;
}

}  // namespace mpimedic::guard::serve
