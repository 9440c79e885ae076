// `mpimedic exec`: one rank under the guard.
#pragma once

#include <string>

#include "launch/options.hpp"
#include "launch/posix.hpp"

namespace mpimedic::launch {

// Becomes the program. It stays as its parent only for a report or a GPU requirement that no `run` serves.
// Otherwise it returns, or throws a Failure, only if the program did not start.
int exec_rank(const Command& command, const Options& options, const Insertion& insertion);

// The file that this rank reports to: %r is the rank, and without it only rank 0 has one.
std::string report_of_rank(std::string name, int rank);

}  // namespace mpimedic::launch
