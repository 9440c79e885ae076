// What a whole job has used, launch by launch: the summary's line, the advice, and what --verify has found.
#pragma once

#include "diagnose/report.hpp"
#include "launch/watch/launches.hpp"
#include "record/settings.hpp"

namespace mpimedic::launch {

// The one that has run longest, or else the last that reached MPI_Init. Null if none has.
const Launch* main_launch(const Launches& launches);

struct JobUsage {
  std::string line;  // empty if no rank has told
  diagnose::JobTimes time;
  std::vector<diagnose::Finding> advice, verified;  // without their fixes
};

JobUsage usage_of(const Launches& launches, double wall_seconds, record::GpuMode mode, bool has_failed);

}  // namespace mpimedic::launch
