// `--io`: each way in which this MPI can do I/O, tried on one file system.
#pragma once

#include "check/checkup.hpp"
#include "check/search/remedies.hpp"

namespace mpimedic::check {

// The first is the setup as it is.
std::vector<IoTrial> run_io_trials(Prober& prober, const Checkup& checkup,
                                   const Circumstances& circumstances);

// Whether all its host cells are right.
bool works(const IoTrial& trial);

// For one that is full, or refuses locks. MPI-IO may do without locks, but HDF5 takes one.
std::optional<diagnose::Finding> judge_file_system(const Checkup& checkup);

}  // namespace mpimedic::check
