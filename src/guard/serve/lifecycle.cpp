// The start and end of MPI, and its questions about GPU support.
#include <atomic>

#include "guard/crash/handler.hpp"
#include "guard/datatype/plan.hpp"
#include "guard/datatype/twins.hpp"
#include "guard/direct/node.hpp"
#include "guard/process/activity.hpp"
#include "guard/process/output.hpp"
#include "guard/process/settings.hpp"
#include "guard/requests/orphans.hpp"
#include "guard/serve/handlers.hpp"
#include "guard/start/start.hpp"
#include "guard/watch/traffic.hpp"
#include "guard/watch/watchdog.hpp"

namespace mpimedic::guard::serve {
namespace {

constinit std::atomic<int> inside_init{0};

}  // namespace

void announce_unless_starting() {
  if (inside_init.load(std::memory_order_relaxed) == 0) activity::announce();
}

int init(Invocation& invocation) {
  const device::LoaderMark before = device::last_library();
  // Before MPI starts, which may make a context for itself.
  activity::check_process_for_gpu_use();
  crash::watch_mpi_process();
  guard::start::before_init(invocation.call->name);
  activity::announce_init();
  std::optional<direct::JobName> job;
  if (settings().direct && record::stages(settings().mode) && inside_init == 0) job = direct::JobName::find();
  ++inside_init;
  const int result = invocation.forward();
  --inside_init;
  if (result != abi::success) return result;
  guard::start::after_init(invocation.call->name);
  activity::announce();
  watch::start_counting();
  twins::start_keeping();
  if (job) start_direct(*job);
  device::watch_for_driver(device::hold_last_library(before));
  return result;
}

// Staging stays usable: attribute destructors make MPI calls inside MPI_Finalize.
int finalize(Invocation& invocation) {
  const std::optional<Failure> failure = attempt(orphans::collect);
  const int error = failure ? fail(invocation, *failure) : abi::success;
  orphans::release_all();
  twins::free_all();
  if (direct::is_on()) direct::leave_node();
  activity::check_process_for_gpu_use();
  const int result = invocation.forward();
  watch::stop_watchdog();
  forget_type_key();
  activity::summarise();
  return error != abi::success ? error : result;
}

int session_finalize(Invocation& invocation) {
  orphans::collect();
  activity::check_process_for_gpu_use();
  const int result = invocation.forward();
  forget_type_key();
  return result;
}

int abort(Invocation& invocation) {
  constexpr Index error_code = 1;
  crash::report_abort(invocation.call->name, invocation.integer(error_code));
  activity::summarise();
  wait_until_output_is_read();
  return invocation.forward();
}

// MPIX_Query_cuda_support returns its answer. MPIX_GPU_query_support stores it, for one kind of GPU.
int gpu_query(Invocation& invocation) {
  constexpr int cuda = 0;
  const Index flag = invocation.call->at.flag;
  const bool served = record::stages(settings().mode) && (flag == none || invocation.integer(0) == cuda);
  if (!served && invocation.next != nullptr) return invocation.forward();
  if (flag == none) return served ? 1 : 0;
  *invocation.pointer<int>(flag) = served ? 1 : 0;
  return abi::success;
}

}  // namespace mpimedic::guard::serve
