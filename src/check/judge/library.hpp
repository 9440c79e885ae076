// What the facts say of the MPI's make-up.
#pragma once

#include "check/checkup.hpp"

namespace mpimedic::check {

// Whether the program, or its MPI once started, has a library whose file name starts like this.
bool has_library(const Checkup& checkup, std::string_view start);

bool uses_ucx(const Checkup& checkup);

// These speak of the vendor that is checked.

bool lacks_cray_gtl(const Checkup& checkup);
bool ucx_has_gpu_transport(const Checkup& checkup);

// Nothing where the MPI does not show it.
std::optional<bool> is_built_for_gpu(const Checkup& checkup);

// The CPU can read device memory, and the MPI shows no other way to it.
bool reads_gpu_with_cpu(const Checkup& checkup);

// Such as "pml ob1", "ch4:ucx" and "UCX (loaded: cma, cuda)".
std::vector<std::string> transports_of(const Checkup& checkup);

}  // namespace mpimedic::check
