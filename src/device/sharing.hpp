// Letting another process of this node write to GPU memory. That often fails, under a scheduler's GPU binding
// for one, and there is always another way. So nothing here throws.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "device/device.hpp"

namespace mpimedic::device {

struct SharedAllocation {
  std::array<std::uint64_t, 8> handle;
  std::uint64_t size;
  std::uint64_t gpu;  // see `gpu_of`
};

std::optional<SharedAllocation> share(const Allocation& allocation);

// The address of its first byte in the context of `near`, or 0.
std::uintptr_t open_shared(const SharedAllocation& shared, const Allocation& near);
void close_shared(std::uintptr_t address, const Allocation& near);

// A number that no other context of this process has or will have, also after a reset. 0 if unknown.
std::uint64_t context_of(const Allocation& allocation);
// A number for the GPU that is the same in every process, whichever GPUs each can see. 0 if unknown.
std::uint64_t gpu_of(const Allocation& allocation);

// Whether the legacy default stream has finished its work. Only this process's own copies wait for it.
bool default_stream_is_idle(const Allocation& allocation);

}  // namespace mpimedic::device
