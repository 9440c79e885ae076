// Starting a step of the mpimedic command beside this process. Safe in a signal handler.
#pragma once

#include <sys/types.h>

#include <span>
#include <string_view>

namespace mpimedic::guard {

// Notes where the command is, before the program changes its directory. Not for a signal handler.
void find_own_command();

struct OwnCommand {
  const char* verb = nullptr;
  const char* argument = nullptr;
  int input = -1;
  int errors = -1;                 // in the place of this process's standard error
  std::string_view keeper_name{};  // in the place of the inherited one

  // As a child, with all signals blocked. Returns its id, or -1. One thread at a time may use the stack.
  pid_t start(std::span<std::byte> stack) const;
  // The same, but so that the program never meets it as its child. Returns whether it has started.
  bool start_detached(std::span<std::byte> stack) const;
};

}  // namespace mpimedic::guard
