#include "guard/exports/shortcut.hpp"

#include "guard/datatype/plan.hpp"
#include "guard/process/activity.hpp"
#include "guard/process/bookmarks.hpp"

namespace mpimedic::guard {

// A type becomes known in the first call that looks for GPU memory with it. MPI ignores the null type, or
// rejects it.
bool detail::learn_if_plain(Word type) {
  if (!abi::is_known()) return false;
  const Handle handle = abi::to_handle(type);
  if (handle != abi::predefined().datatype_null && !is_known_predefined(handle)) return false;
  plain_type(type).store(type, std::memory_order_relaxed);
  return true;
}

[[gnu::flatten]] bool detail::is_derived_on_host(Word pointer, std::int64_t count, Word type) {
  const TypePlan* plan = abi::is_known() ? known_derived_plan(abi::to_handle(type)) : nullptr;
  std::uintptr_t last_granule = UINTPTR_MAX;
  const auto may_be_gpu = [&](std::uintptr_t address) {
    const std::uintptr_t granule = address / device::address_granule;
    return std::exchange(last_granule, granule) != granule && !needs_no_query(static_cast<Word>(address)) &&
           !device::driver_says_host(address);
  };
  return plan != nullptr && !plan->touches_gpu(pointer, count, may_be_gpu);
}

// A GPU-aware MPI loads the driver into programs that never use it, so after a thread's first calls only a
// sample of them pays for the question of its context.
bool detail::look_at_known_driver() {
  constexpr std::int64_t first_calls = 4096;
  constexpr std::int64_t interval = 61;
  [[gnu::tls_model("initial-exec")]] static constinit thread_local std::int64_t looks = 0;
  if (!device::driver_found()) return false;
  activity::check_thread_for_gpu_use();
  calls_until_next_look = activity::has_used_gpu() ? INT64_MAX : ++looks < first_calls ? 0 : interval - 1;
  return true;
}

bool detail::look_for_gpu() {
  return look_at_known_driver() || (driver_loaded_by_now() && look_at_known_driver());
}

}  // namespace mpimedic::guard
