// MPICH leaves its shared memory behind when it is killed, and the probe is killed often. So the probe stands
// in for shm_open and mkstemp, and names each segment that its MPI makes.
#pragma once

#include "probe/channel.hpp"

namespace mpimedic::probe {

void report_segments_to(const Channel& channel);

}  // namespace mpimedic::probe
