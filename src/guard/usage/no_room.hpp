// Writes that fail on a full file system. Many programs never look, and end with status 0.
#pragma once

namespace mpimedic::guard::usage {

// After a write that has failed. It looks at `errno`, and leaves it as it is. Safe in a signal handler.
void note_failed_write(int descriptor);

}  // namespace mpimedic::guard::usage
