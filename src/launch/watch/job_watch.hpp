// Waits for a job, and meanwhile tells of hangs and crashes, since the job may never end.
#pragma once

#include <functional>

#include "diagnose/job/job_diagnosis.hpp"
#include "launch/line/options.hpp"
#include "launch/process/job_process.hpp"
#include "launch/watch/fold.hpp"

namespace mpimedic::launch {

struct WatchedEnd {
  Ending ending;
  diagnose::JobEnd circumstances;
  std::optional<diagnose::HangFacts> at_kill;  // where the ranks were when --kill-on-hang struck
  std::string last_shown;                      // the summary of a hang that the user has seen
};

// Gives the lines that show a finding in full.
using FindingPrinter = std::function<std::string(diagnose::Finding)>;

WatchedEnd watch_job(JobProcess& job, const Fold& fold, const GuardOptions& options,
                     const FindingPrinter& text_of);

}  // namespace mpimedic::launch
