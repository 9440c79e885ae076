// Where the program called MPI from.
#pragma once

#include <atomic>
#include <cstdint>
#include <span>

#include "guard/process/output.hpp"

namespace mpimedic::guard {

class CallSite {
 public:
  // The innermost caller outside the guard and MPI's own libraries, such as its Fortran bindings.
  static CallSite here();
  static CallSite returning_to(std::uintptr_t return_address);

  bool operator==(const CallSite&) const = default;
  bool inside_mpi() const;

  // Whether this is the first time that `what` has happened here. False for all past the first 64.
  bool first_time(const void* what, int detail) const;
  // The same with a table of the caller's, which starts as zeros.
  bool first_time_in(std::span<std::atomic<std::uintptr_t>> seen, const void* what, int detail) const;

  // " at solver.c:42 (exchange)", or less without debug information. Reading that is left to the mpimedic
  // command, in another process.
  Line describe() const;
  // The same for a call that this thread is in, with the lines of Python that have led to it.
  Line describe_in_this_thread() const;
  // "/opt/solver+0x11a9", for `run` to look up.
  Line file_and_address() const;

 private:
  std::uintptr_t address_ = 0;
};

// The mpimedic command that belongs to this guard.
Line command_path();

// The guard has an unwinder of its own, which must have run once before an exception from the program's
// error handler can pass through the guard's frames.
void prepare_unwinder();

}  // namespace mpimedic::guard
