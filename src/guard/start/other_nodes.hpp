// Getting the guard to the ranks that a script starts on other nodes. Most launchers carry the whole
// environment there, but over ssh Open MPI's carries only what it is asked to.
#pragma once

namespace mpimedic::guard::start {

// As the guard is loaded. Does something only in Open MPI's launcher, inside a script under `run`.
void have_launcher_forward_guard();

}  // namespace mpimedic::guard::start
