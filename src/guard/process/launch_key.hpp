// Which launch this process belongs to, since a script may start several, and a rank may start a tool.
#pragma once

#include <cstdint>

#include "guard/process/output.hpp"

namespace mpimedic::guard {

// As MPI starts, from what the launcher has told all its ranks. Only the first call counts.
void identify_launch();
// Once it has started: a world of one is a launch of its own, whatever variables it has inherited.
void correct_launch(int world_size);

// Both are safe in a signal handler. The key is 0 until MPI starts.
std::uint64_t launch_key();
bool is_child_of_rank();

// Who this process is, for an `init` or `attach` record.
event::Process own_process_fields();

}  // namespace mpimedic::guard
