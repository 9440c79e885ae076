#include "control_calls.hpp"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>

#include "state.hpp"

namespace sim::control {
namespace {

[[gnu::destructor]] void print_counters_at_exit() {
  if (setting_text("STATS") == nullptr || !core_state().settings.print_counters) return;
  SimCounters now;
  get_counters(&now);
  std::string line = vendor().label + (": pid=" + std::to_string(getpid()));
#define SIM_PRINT(name) line += " " #name "=" + std::to_string(now.name);
  CUDA_SIM_COUNTERS(SIM_PRINT)
#undef SIM_PRINT
  std::fprintf(stderr, "%s\n", line.c_str());
}

}  // namespace

void get_counters(SimCounters* counters) {
  const std::lock_guard lock(core_state().mutex);
  *counters = core_state().counters;
  counters->live_streams = core_state().live_streams();
}

void fail(const char* name, std::uint64_t nth, int code, bool lasts) {
  const std::lock_guard lock(core_state().mutex);
  if (name == nullptr) return core_state().injection.clear();
  if (!names_a_call(name)) {
    // A test that carried on would pass without having tested anything.
    std::fprintf(stderr, "%s: there is no call '%s' to fail; leave out any _v2\n", vendor().label, name);
    std::abort();
  }
  core_state().injection.add({name, nth, code, lasts});
}

std::uint64_t failures_injected() {
  const std::lock_guard lock(core_state().mutex);
  return core_state().injection.injected();
}

void set_cpu_access(const void* address, int allowed) {
  const std::lock_guard lock(core_state().mutex);
  core_state().memory.set_cpu_access(address_of(address), allowed != 0);
}

void skip_data(std::uint64_t most_bytes) {
  const std::lock_guard lock(core_state().mutex);
  core_state().most_host_bytes_moved = most_bytes;
}

void observe_writes(SimWriteObserver observer, void* user) {
  const std::lock_guard lock(core_state().mutex);
  core_state().write_observer = observer;
  core_state().write_observer_user = user;
}

}  // namespace sim::control
