// The diagnosis of a job that has ended: its exit status, the last lines and the report.
#pragma once

#include <string>

#include "launch/line/job_plan.hpp"
#include "launch/watch/adviser.hpp"
#include "launch/watch/job_watch.hpp"

namespace mpimedic::launch {

struct EndedJob {
  const Command& command;  // the user's
  const JobPlan& plan;
  const Grammar* launcher;  // null for a script
  const Launches& launches;
  const OutputSample& output;
  const WatchedEnd& end;
  double wall_seconds = 0;
  bool is_one_rank = false;  // of somebody else's job, so the others are not missed
};

struct Conclusion {
  Ending ending;
  std::string lines;
  std::string report;  // JSON, if one is asked for
};

// `main` is what `main_launch` gives.
Surroundings surroundings_of(const Command& command, const Grammar* launcher, const Launch* main,
                             const GuardOptions& options);

Conclusion conclude(const EndedJob& job, const Options& options, Adviser& adviser);

}  // namespace mpimedic::launch
