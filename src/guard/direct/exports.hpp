// The GPU allocations that this rank offers to its peers. They keep them mapped, and so keep their memory in
// use, until the board no longer lists them.
#pragma once

#include <cstdint>
#include <optional>

#include "device/sharing.hpp"

namespace mpimedic::guard::direct {

struct Export {
  std::uint64_t serial;
  device::SharedAllocation allocation;
};

// Nothing tells of a cudaFree. This looks at one allocation, and at all of them if that one is gone.
void drop_freed_exports();

// Nothing if the driver cannot share it.
std::optional<Export> export_of(const device::Allocation& allocation);

}  // namespace mpimedic::guard::direct
