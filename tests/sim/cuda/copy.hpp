// CUDA's rules for copies: their descriptions, their costs, and when a call returns.
#pragma once

#include "../core/box.hpp"
#include "driver.hpp"

namespace sim {

// These check that each pitch holds its row.
Copy copy_from(const CUDA_MEMCPY2D& box);
Copy copy_from(const CUDA_MEMCPY3D& box);
// cuda.h sets this limit for every copy, but a real cuMemcpy2D does not hold to it.
Copy within_pitch_limit(const Copy& copy);

// Whether SYNC_MEMOPS lets a copy or memset without "Async" in its name leave its work on this memory queued.
bool may_return_early(const Context& context, const Allocation& memory);

void copy_async(Driver& state, const Copy& copy, CUstream stream);

// A copy without "Async" in its name. It goes on the legacy stream, and not every one is complete on return.
void copy_sync(Driver& state, const Copy& copy);

}  // namespace sim
