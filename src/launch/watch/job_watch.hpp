// Waits for a job, and meanwhile tells of hangs and crashes, since the job may never end.
#pragma once

#include <functional>

#include "diagnose/job/job_diagnosis.hpp"
#include "launch/line/options.hpp"
#include "launch/link/collector.hpp"
#include "launch/process/descendants.hpp"
#include "launch/process/job_process.hpp"
#include "launch/watch/launches.hpp"

namespace mpimedic::launch {

struct WatchedJob {
  JobProcess& process;
  const Launches& launches;
  Collector& keepers;                       // for questions to them
  std::optional<Descendants>& descendants;  // with --kill-on-hang
  bool is_launcher = false;
};

struct WatchedEnd {
  Ending ending;
  diagnose::JobEnd circumstances;
  std::optional<diagnose::HangFacts> at_kill;  // where the ranks were when --kill-on-hang struck
  std::string last_shown;                      // the summary of a hang that the user has seen
};

// Gives the lines that show a finding in full.
using FindingPrinter = std::function<std::string(diagnose::Finding)>;

WatchedEnd watch_job(const WatchedJob& job, const GuardOptions& options, const FindingPrinter& text_of);

}  // namespace mpimedic::launch
