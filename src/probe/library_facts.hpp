// What the running MPI says of itself.
#pragma once

#include "record/gpu_vendor.hpp"
#include "record/probe_protocol.hpp"

namespace mpimedic::probe {

// Adds rank 0's fields of the `started` message.
void describe_library(record::probe::Started& started, record::GpuVendor vendor);

}  // namespace mpimedic::probe
