// Waiting in such a way that Ctrl-C unwinds the stack, whose destructors end processes and remove files.
#pragma once

#include <chrono>
#include <csignal>
#include <initializer_list>

#include "launch/system/posix.hpp"

namespace mpimedic::launch {

// No std::exception, so that nothing takes it for an error.
struct Interrupted {
  int signal;
};

// Those of the signals that this process does not ignore, as it does SIGHUP under nohup.
sigset_t unless_ignored(std::initializer_list<int> signals);

// While it lives, the `requests` to end arrive only in `wait`.
class Waiter {
 public:
  using Clock = std::chrono::steady_clock;

  explicit Waiter(const sigset_t& requests);
  Waiter(const Waiter&) = delete;
  Waiter& operator=(const Waiter&) = delete;
  ~Waiter();

  // The first of the descriptors that is readable, or -1 at the deadline. Throws Interrupted.
  int wait(std::initializer_list<int> descriptors, Clock::time_point deadline) const;

  const sigset_t& mask_before() const { return mask_before_; }

 private:
  sigset_t mask_before_{};
  Descriptor signals_;
};

// As the process would have ended without a Waiter.
[[noreturn]] void die_of(const Interrupted& interruption);

}  // namespace mpimedic::launch
