// `mpimedic run`: start a job under the guard, watch it, and report.
#pragma once

#include <functional>

#include "launch/line/options.hpp"
#include "launch/process/rank_record.hpp"
#include "launch/system/posix.hpp"

namespace mpimedic::launch {

// Whoever else wants the ranks' records.
struct RunListener {
  std::function<void(const RankRecord&)> on_record = [](const RankRecord& /*record*/) {};
  // None has come, and the launcher has kept the ranks' standard error from us too.
  std::function<void()> on_records_diverted = [] {};
};

// Both return the exit status, die by the signal that killed the job, or throw a Failure before it starts.
int run_job(const Command& command, const Options& options, const RunListener& listener);

// The same for one rank of somebody else's job: the program is never taken for a launcher, and the other
// ranks are not missed.
int supervise_rank(const Command& command, const Options& options);

}  // namespace mpimedic::launch
