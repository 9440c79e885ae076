// What every simulated driver keeps, and the gate that every call passes. One lock covers everything, and a
// call gives it up only while it waits for the host or the clock.
#pragma once

#include <mutex>
#include <new>

#include "../control.hpp"
#include "context.hpp"
#include "memory.hpp"
#include "vendor.hpp"

namespace sim {

struct State {
  explicit State(Settings from_environment);
  virtual ~State() = default;
  virtual size_t live_streams() = 0;

  // Recursive, so that a write observer may call the driver.
  std::recursive_mutex mutex;
  Settings settings;
  Timeline* timeline = nullptr;      // if costs are modelled
  size_t most_host_bytes_moved = 0;  // by one copy; 0 while no data are skipped

  SimCounters counters{};
  Injection injection;
  SimWriteObserver write_observer = nullptr;
  void* write_observer_user = nullptr;

  Memory memory{settings, counters};

  void observe_write(Address address, size_t bytes) const {
    if (write_observer != nullptr) write_observer(pointer_to(address), bytes, write_observer_user);
  }
  void count_device_wait();
  // What a query for the allocation's range answers.
  Range reported_range(const Allocation& allocation) const {
    return {allocation.base, allocation.bytes + (settings.quirk == Quirk::wrong_range ? size_t{2} << 20 : 0)};
  }
  bool skips_data() const { return most_host_bytes_moved != 0; }
  // Whether a copy or a memset of so many bytes is to be skipped. A small one may carry a flag or a table.
  bool skips(size_t bytes, bool within_gpu) const {
    return skips_data() && bytes > (within_gpu ? 4096 : most_host_bytes_moved);
  }
};

// Each front end defines this.
State& core_state();

std::uint64_t& device_waits_of_this_thread();

// Explains the error if that was asked for, and gives its code.
int report(const char* call, const Error& error);

// Runs `body(state)` under the lock. If a failure is injected, `abandon(state)` runs instead. `translate`
// turns the core's codes into the vendor's.
template <class Front, class Body, class Abandon>
int run_call(Front& state, const char* call, Body body, Abandon abandon, int (*translate)(int) = nullptr) {
  const std::lock_guard lock(state.mutex);
  ++state.counters.calls;
  Error failure{state.injection.result_for(call), "failed on purpose"};
  try {
    if (failure.code == kSuccess) {
      body(state);
      return kSuccess;
    }
    abandon(state);
  } catch (const Error& error) {
    if (failure.code == kSuccess) failure = error;
  } catch (const std::bad_alloc&) {
    failure = {kOutOfMemory, "the host has no memory left"};
  }
  return report(call, {translate != nullptr ? translate(failure.code) : failure.code, failure.reason});
}

inline void leave_as_is(State& /*state*/) {}

// The same for a call that gives `too_early` until `state.is_started()`. A program may ask very often before
// that, so this answer costs no exception.
template <class Front, class Body, class Abandon>
int run_call_once_started(Front& state, const char* call, const Error& too_early, Body body, Abandon abandon,
                          int (*translate)(int) = nullptr) {
  bool started = true;
  const auto checked_body = [&](Front&) {
    started = state.is_started();
    if (started) body(state);
  };
  const int result = run_call(state, call, checked_body, abandon, translate);
  return started ? result : report(call, too_early);
}

}  // namespace sim
