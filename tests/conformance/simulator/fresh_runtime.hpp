// Tests of a simulator that has not been started, and what they ask of the CPU.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <map>
#include <string>

#include "../fixture.hpp"
#include "sim/control.hpp"

namespace conformance {

inline void with_variables(const std::map<std::string, std::string>& variables,
                           const std::function<void()>& body, const char* pattern = "") {
  const auto set_and_run = [&] {
    for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
    body();
  };
  in_fresh_process(set_and_run, pattern);
}

// It asks the kernel, and so causes no fault.
inline bool kernel_can_read(const void* address) {
  const int file = memfd_create("byte", MFD_CLOEXEC);
  const bool can = write(file, address, 1) == 1;
  close(file);
  return can;
}

// The child has a copy of the simulator's state, and another process id.
inline bool holds_in_child(const std::function<bool()>& body) {
  const pid_t child = fork();
  if (child == 0) _exit(body() ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

inline char* offset_by(void* start, std::ptrdiff_t bytes) { return static_cast<char*>(start) + bytes; }

}  // namespace conformance
