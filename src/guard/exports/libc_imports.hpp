// Listens to what an MPI process writes to standard output and error, to its failed allocations, and to its
// _exit.
//
// These names are not exported, which would put the guard into every write of every shell and launcher.
// Instead the references to them are pointed here, once a process has loaded an MPI, and only those that are
// needed: the MPI library's output always, the program's under `run`, and allocations under a memory limit.
#pragma once

#include <cstdint>

namespace mpimedic::guard {

// For the last `count` objects, or the first time for all. It runs inside the loader, which has bound them.
void listen_to_imports(std::uint64_t count);

// Before any dlopen: the objects so far came with the program.
void note_first_objects();

}  // namespace mpimedic::guard
