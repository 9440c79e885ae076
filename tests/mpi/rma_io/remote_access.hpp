// One-sided operations described as data, and a trial of them in which no two touch the same bytes.
#pragma once

#include <mpi.h>

#include <vector>

#include "mpi/rma_io/window.hpp"
#include "mpi/support/completion.hpp"
#include "mpi/support/trial.hpp"

namespace mpimedic::test {

enum class Verb { put, get, accumulate, get_accumulate, fetch_and_op, compare_and_swap };
const char* name_of(Verb verb);

// All ranks must agree on the verb, the count and the target's type.
struct RemoteAccess {
  Verb verb;
  int count;
  MPI_Datatype target_type;
  MPI_Op op = MPI_REPLACE;
  MPI_Datatype origin_type = target_type;
  MPI_Datatype result_type = origin_type;
  bool large = false;         // the `_c` form, where there is one
  bool with_request = false;  // the R form, where there is one and the epoch allows it
  bool to_nobody = false;     // MPI_PROC_NULL in place of the next rank
  bool matches = true;        // whether a compare-and-swap finds its comparand
};

struct Epoch {
  Sync sync;
  std::vector<RemoteAccess> accesses;
  Completion completion = Completion::waitall;  // for the R forms
};

enum class WindowMemory { host, of_the_trial };

// Runs the epochs on one window. The trial sees each result as soon as MPI says that it is there, and the
// window after each epoch.
void run_epochs(Trial& trial, WindowMemory memory, const std::vector<Epoch>& epochs);

}  // namespace mpimedic::test
