#include "state.hpp"

#include <chrono>
#include <cstdio>

namespace sim {

State::State(Settings from_environment) : settings(std::move(from_environment)) {
  if (!settings.valid) return;
  for (const Failure& failure : settings.failures) injection.add(failure);
}

void State::count_device_wait() {
  ++counters.device_waits;
  ++device_waits_of_this_thread();
}

std::uint64_t& device_waits_of_this_thread() {
  thread_local std::uint64_t waits = 0;
  return waits;
}

void let_other_threads_call() {
  State& state = core_state();
  state.mutex.unlock();
  if (state.timeline != nullptr) {
    state.timeline->pause();
  } else {
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  state.mutex.lock();
}

int report(const char* call, const Error& error) {
  if (core_state().settings.explain_errors) {
    // The codes of HSA and Level Zero are known by their hexadecimal digits.
    std::fprintf(stderr, error.code < 0x1000 ? "%s: %s returns %d: %s\n" : "%s: %s returns %#x: %s\n",
                 vendor().label, call, error.code, error.reason);
  }
  return error.code;
}

}  // namespace sim
