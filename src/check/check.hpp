// `mpimedic check`: runs the MPI that a program loads through its launcher, and believes only what it has
// run.
#pragma once

#include "check/checkup.hpp"
#include "check/stored/baseline.hpp"

namespace mpimedic::check {

struct CheckOptions {
  TimeLimits limits;
  bool thread_multiple = false;
  std::optional<record::GpuVendor> gpu_vendor;   // the user's choice
  std::string io_directory;                      // empty for no --io
  std::optional<std::string> profile_directory;  // nothing for no profile
  std::optional<Baseline> baseline;
  std::vector<std::string> rules;
  Progress progress;
};

// Throws a launch::Failure if it cannot be done, and Interrupted once its processes and files are gone.
Checkup run_check(const launch::Command& command, const CheckOptions& options);

}  // namespace mpimedic::check
