// What the running MPI says of itself.
#pragma once

#include "record/message.hpp"

namespace mpimedic::probe {

// Adds rank 0's fields of the `started` message.
void describe_library(record::Message& started);

}  // namespace mpimedic::probe
