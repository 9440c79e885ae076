// Reaches the other nodes of a job in the way that its launcher did.
#pragma once

#include <string>
#include <vector>

#include "inspect/ranks.hpp"
#include "launch/scheduler/slurm_job.hpp"

namespace mpimedic::inspect {

// It starts `inspect-node` there.
struct Visit {
  std::string nodes;  // for people
  launch::Command command;
};

// A step beside the job's own, with one task on each of its nodes.
Visit visit_by_slurm(const launch::SlurmJob& job, Search search);

// For the launchers' processes that were found. What stands in the way goes to `notes`.
std::vector<Visit> visits_beyond(const Found& found, std::int64_t watch_ms, std::vector<std::string>& notes);

}  // namespace mpimedic::inspect
