// Applications that can learn of GPU-aware MPI only from a variable of their own.
#pragma once

#include <string_view>

#include "record/gpu_vendor.hpp"

namespace mpimedic::guard::start {

// By the environment as it is now. Both may run inside the loader.
bool mode_stages();
// False where the guard would not see that vendor's buffers.
bool may_promise(record::GpuVendor vendor);

// Sets the variables that the user has not set, if the mode stages. Call once the process has an MPI that the
// guard serves. It may run inside the loader, so it calls neither dlopen nor dlsym.
void promise_gpu_support();

// Whether this entry of an environment comes from that. The promise holds for this process alone.
bool is_own_promise(std::string_view entry);

}  // namespace mpimedic::guard::start
