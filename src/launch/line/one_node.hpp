// Whether a job will stay on this node, so that `run` need not listen on the network.
#pragma once

#include "launch/line/grammar.hpp"
#include "launch/system/posix.hpp"

namespace mpimedic::launch {

// Only for the mpiexec of Open MPI or Hydra itself, with no sign of other hosts in its line or in the
// environment. It does not read the launcher's own files, which may name some.
bool stays_on_one_node(const Command& command, const Grammar* launcher);

}  // namespace mpimedic::launch
