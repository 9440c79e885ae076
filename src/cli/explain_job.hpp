// `explain --job`: a Slurm job's record, and its output.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "launch/scheduler/slurm_job.hpp"

namespace mpimedic::cli {

struct FoundJob {
  std::optional<launch::SlurmJob> record;
  std::vector<std::string> files;
  std::vector<std::string> problems{};  // output that could not be had
};

// `given_files` are read in the place of those that Slurm names. Says what it found, and throws a
// launch::Failure if that is nothing.
FoundJob find_job(const std::string& id, const std::vector<std::string>& given_files);

}  // namespace mpimedic::cli
