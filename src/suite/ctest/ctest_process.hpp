// Starts ctest, and ends it with all that it started when the run is interrupted.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>

#include "launch/system/waiter.hpp"

namespace mpimedic::suite {

struct CtestCall {
  launch::Command command;
  std::filesystem::path folder;
  int output = STDOUT_FILENO;
  int errors = STDERR_FILENO;
  std::function<void()> set_environment{};  // runs in the child
  std::function<void()> meanwhile{};        // runs now and then, for at most a hundredth of the time
  bool despite_interruption = false;        // only the next request ends it
};

// While one lives, a request to end only stops ctest, so that the results can be written.
class CtestRunner {
 public:
  CtestRunner();
  CtestRunner(const CtestRunner&) = delete;
  CtestRunner& operator=(const CtestRunner&) = delete;
  ~CtestRunner();

  // Returns the exit status, which is 128 + N after signal N.
  int run(const CtestCall& call);

  // The signal that asked the run to end, or 0.
  int interruption();

 private:
  enum class Event : std::uint8_t { none, ended, request };
  Event next_event(int descriptor, std::chrono::seconds patience);

  launch::Waiter waiter_;
  int interruption_ = 0;
};

}  // namespace mpimedic::suite
