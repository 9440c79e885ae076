// Gathers what the process knows of a fault. Safe in a signal handler.
#pragma once

#include <ucontext.h>

#include <csignal>

#include "record/incident.hpp"

namespace mpimedic::guard::crash {

// Copied, since the program's handler may change the context.
struct Fault {
  static Fault of(const siginfo_t& info, const ucontext_t& context);

  int signal = 0;
  int code = 0;
  pid_t sender = 0;
  std::uintptr_t address = 0;
  std::int64_t time_ns = 0;
  record::Registers registers;

  // Raised by an instruction, which will raise it again when the handler returns.
  bool is_synchronous() const { return code > 0; }
  std::uintptr_t stack_pointer() const { return registers.stack_pointer(); }
};

// For a fault of the calling thread.
record::Incident incident_of(const Fault& fault);

}  // namespace mpimedic::guard::crash
