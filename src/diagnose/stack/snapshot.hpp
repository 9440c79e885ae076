// What a live rank is doing, and where in its program.
#pragma once

#include <string>
#include <vector>

#include "diagnose/frame.hpp"
#include "diagnose/stack/sample.hpp"
#include "record/events.hpp"

namespace mpimedic::diagnose {

class Unwinder;

struct Snapshot {
  using Activity = record::Activity;
  using Change = record::Change;

  std::string host{};
  int pid = 0;
  Activity activity = Activity::unknown;
  std::string state{};  // in words; empty if only the two above are known
  std::string call{};   // the MPI call that it is in
  // The call into MPI or another library that it waits in, and the program's frames.
  std::vector<Frame> frames{};
  std::string obstacle{};
  Change change = Change::none;

  // "solver.c:42 (exchange)", in the program's own code, or nothing.
  std::string place() const;
};

struct Look {
  Snapshot snapshot;
  const ThreadSample* thread = nullptr;  // the one that says most
  std::uint64_t return_address = 0;      // of its MPI call; 0 if unknown
  std::size_t variables = 0;             // a hash of those that the program's frames hold
  bool waits_for_thread = false;
};

// The sample has a thread. With `in_handler`, the rank is in the guard's signal handler, and the look is at
// what that has interrupted.
Look look_at(const ProcessSample& sample, Unwinder& unwinder, bool in_handler = false);

// MPI_Test and its kin, which a rank repeats while it waits.
bool is_polling_call(std::string_view call);

}  // namespace mpimedic::diagnose
