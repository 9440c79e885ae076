// Lets the probe outlive an MPI that touches GPU memory with the CPU, which would kill a program. A new
// launch costs seconds under a scheduler, and such an MPI would need one for every cell.
//
// The buffer's addresses are opened for the rest of the exchange. The MPI then finishes its call, with
// meaningless data but with its own state intact. Any other fault takes its usual course.
#pragma once

#include <optional>
#include <string>

#include "probe/buffers.hpp"

namespace mpimedic::probe {

// After MPI_Init, so that it comes before the MPI's own handlers.
void set_fault_trap(const Buffers& buffers);

// If a fault was trapped since the last call: the file name of the library that caused it, and the buffers
// are closed again. No rank may be inside an exchange.
std::optional<std::string> take_trapped_fault();

}  // namespace mpimedic::probe
