// What can be said of an address without asking a driver.
#pragma once

#include <cstdint>

namespace mpimedic::device {

// In the executable, the main heap or the top of the main stack. False says nothing.
bool surely_host(std::uintptr_t address);

bool cpu_can_read(std::uintptr_t address);

}  // namespace mpimedic::device
