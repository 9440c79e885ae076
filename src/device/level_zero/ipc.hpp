// Sharing memory between processes. A handle holds a file descriptor, which must be brought over.
#pragma once

#include "device/level_zero/loader.hpp"

namespace mpimedic::device::level_zero {

// As `Backend::share` and `Backend::open_shared`.
std::optional<SharedAllocation> export_memory(const Allocation& allocation, const Gpu& gpu);
std::uintptr_t import_memory(const SharedAllocation& shared, const Gpu& gpu);

}  // namespace mpimedic::device::level_zero
