// Waiting in such a way that Ctrl-C unwinds the stack, whose destructors end processes and remove files.
#pragma once

#include <chrono>
#include <csignal>
#include <initializer_list>

#include "launch/system/posix.hpp"

namespace mpimedic::check {

using Clock = std::chrono::steady_clock;

// No std::exception, so that nothing takes it for an error.
struct Interrupted {
  int signal;
};

// While it lives, the signals that ask a process to end arrive only in `wait`.
class Waiter {
 public:
  Waiter();
  Waiter(const Waiter&) = delete;
  Waiter& operator=(const Waiter&) = delete;
  ~Waiter();

  // The first of the descriptors that is readable, or -1 at the deadline. Throws Interrupted.
  int wait(std::initializer_list<int> descriptors, Clock::time_point deadline) const;

 private:
  sigset_t mask_before_{};
  launch::Descriptor signals_;
};

// As the process would have ended without a Waiter.
[[noreturn]] void die_of(const Interrupted& interruption);

}  // namespace mpimedic::check
