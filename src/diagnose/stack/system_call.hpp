// The system call that a thread of another process is blocked in.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>

namespace mpimedic::diagnose {

struct SystemCall {
  // Nothing for a thread that runs, or that may not be traced.
  static std::optional<SystemCall> of(pid_t process, pid_t thread);

  // Whether Linux takes it up again after a tracer has stopped the thread. Others would fail with EINTR, or
  // return with part of their work done.
  bool resumes() const;

  std::string name;     // empty if the thread waits outside any, or in one that has been taken up again
  int descriptor = -1;  // its first argument, if that is one
  std::string file;     // and what that stands for
  std::uint64_t stack_pointer = 0;
  std::uint64_t program_counter = 0;
};

}  // namespace mpimedic::diagnose
