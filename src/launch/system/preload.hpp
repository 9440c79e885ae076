// Getting the guard into a program.
#pragma once

#include <string>
#include <string_view>

namespace mpimedic::launch {

std::string own_executable();

// ../lib/libmpimedic.so from this executable. Throws a Failure if it is not there.
std::string guard_library();

// The same by a path without a space, a colon or $.
std::string loadable_guard();

// An LD_PRELOAD list that holds `guard` once: at the end, before an MPI library, or in the place of another
// copy of the guard.
std::string with_guard(std::string_view preload_list, std::string_view guard);
// One without any copy of `library`.
std::string without_library(std::string_view preload_list, std::string_view library);

// Changes this process's environment so that the programs it starts load the guard.
void preload_guard();
// The part of that which is not LD_PRELOAD.
void prepare_for_guard();

}  // namespace mpimedic::launch
