// `mpimedic post-mortem`, which the guard starts from its signal handler.
#pragma once

namespace mpimedic::launch {

// Examines the process on standard input, and writes the finding: as records under `run`, and else for
// people.
int hold_post_mortem();

}  // namespace mpimedic::launch
