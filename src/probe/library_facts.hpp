// What the running MPI says of itself.
#pragma once

#include "record/gpu_vendor.hpp"
#include "record/message.hpp"

namespace mpimedic::probe {

// Adds rank 0's fields of the `started` message.
void describe_library(record::Message& started, record::GpuVendor vendor);

}  // namespace mpimedic::probe
