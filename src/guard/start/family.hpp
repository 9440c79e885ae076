// The two lines of MPI implementations. Each has its own launcher, start-up protocol and internals.
#pragma once

namespace mpimedic::guard::start {

enum class Family { unknown, open_mpi, mpich };

}  // namespace mpimedic::guard::start
