// `mpimedic exec`: one rank under the guard.
#pragma once

#include <string>

#include "launch/line/options.hpp"
#include "launch/system/posix.hpp"

namespace mpimedic::launch {

// Prepares the environment, and stays as the program's keeper. For a report or a GPU requirement that no
// `run` serves, it also reads the rank's records.
int exec_rank(const Command& command, const Options& options, const Insertion& insertion);

// The file that this rank reports to: %r is the rank, and without it only rank 0 has one.
std::string report_of_rank(std::string name, int rank);

}  // namespace mpimedic::launch
