// What an error of MPI's means: a wrong argument, a message that was too long, or objects that have run out.
#pragma once

#include <optional>

#include "diagnose/hang/position_text.hpp"
#include "diagnose/job/job_facts.hpp"

namespace mpimedic::diagnose {

// "MPI_Send(count=1, dest=99) at solver.c:42 (exchange) failed with MPI_ERR_RANK"
std::string mpi_error_text(const MpiError& error, const SiteLookup& look_up);

// `mpi-usage-error`, or nothing if the program is not to blame for all that is known.
std::optional<Finding> misuse_finding(const JobFacts& facts, const LastWords& words,
                                      const SiteLookup& look_up);

// For a rank that has failed in any way, while it held more objects than a healthy program does.
std::optional<Finding> leak_finding(const LastWords& words, const SiteLookup& look_up);

}  // namespace mpimedic::diagnose
