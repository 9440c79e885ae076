// The part of --fix that must come before the program is loaded: its stack limit.
#pragma once

#include <cstdint>

namespace mpimedic::launch {

// In bytes.
struct StackConditions {
  static constexpr std::uint64_t unlimited = UINT64_MAX;

  std::uint64_t soft_limit = 0;
  std::uint64_t hard_limit = 0;
  std::uint64_t memory = 0;
  bool address_space_is_scarce = false;  // ulimit -v or -d, or strict overcommit
};

struct StackPlan {
  std::uint64_t limit = 0;
  std::uint64_t thread_stack = 0;
  bool held_back_by_hard_limit = false;
};

// The limit stays finite, since without one glibc gives threads only 2 MiB. A finite limit becomes the size
// of every thread's stack, so the guard sets that apart.
StackPlan plan_stack(const StackConditions& conditions);

// Changes this process's limit and environment, and says what it has changed.
void fix_stack();

}  // namespace mpimedic::launch
