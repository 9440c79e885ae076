// Shared memory lies on one side at a time. A device takes it away from the CPU, and a fault brings it back.
#pragma once

#include "../core/box.hpp"

namespace sim {

// Installs the handler of SIGSEGV, which passes every other fault on to the handler before it.
void handle_faults();

// The same work, after which the device holds any shared memory at these addresses.
Work on_device(Work work, Address first, Address second = 0);

}  // namespace sim
