// The calls of control.hpp, which each library exports under its own prefix.
#pragma once

#include "../control.hpp"

namespace sim::control {

void get_counters(SimCounters* counters);
void fail(const char* name, std::uint64_t nth, int code, bool lasts);
std::uint64_t failures_injected();
void set_cpu_access(const void* address, int allowed);
void skip_data(std::uint64_t most_bytes);
void observe_writes(SimWriteObserver observer, void* user);

}  // namespace sim::control

#define SIM_DEFINE_CONTROL_CALLS(prefix)                                                                     \
  extern "C" {                                                                                               \
  void prefix##GetCounters(SimCounters* counters) { control::get_counters(counters); }                       \
  std::uint64_t prefix##DeviceWaitsOfThread() { return device_waits_of_this_thread(); }                      \
  void prefix##Fail(const char* name, std::uint64_t nth, int code) {                                         \
    control::fail(name, nth, code, false);                                                                   \
  }                                                                                                          \
  void prefix##FailFrom(const char* name, std::uint64_t nth, int code) {                                     \
    control::fail(name, nth, code, true);                                                                    \
  }                                                                                                          \
  std::uint64_t prefix##FailuresInjected() { return control::failures_injected(); }                          \
  void prefix##SetCpuAccess(const void* address, int allowed) { control::set_cpu_access(address, allowed); } \
  void prefix##SkipData(std::uint64_t most_bytes) { control::skip_data(most_bytes); }                        \
  void prefix##ObserveWrites(SimWriteObserver observer, void* user) {                                        \
    control::observe_writes(observer, user);                                                                 \
  }                                                                                                          \
  }
