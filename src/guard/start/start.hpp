// What the guard does around MPI_Init and MPI_Init_thread: the start checks, and --fix for /dev/shm.
#pragma once

namespace mpimedic::guard::start {

// Each acts once, though a profiler brings the call through the guard twice. Either may end the process.
void before_init(const char* call);
void after_init(const char* call);

}  // namespace mpimedic::guard::start
