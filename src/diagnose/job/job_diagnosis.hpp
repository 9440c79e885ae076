// Why a live job failed: weighs what its ranks reported against what its output says.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "diagnose/hang/hang_finding.hpp"
#include "diagnose/job/first_failure.hpp"
#include "diagnose/job/job_facts.hpp"

namespace mpimedic::diagnose {

struct JobEnd {
  bool failed = false;
  int told = 0;                    // the signal from outside that asked the job to end
  bool killed_for_hang = false;    // by us
  bool memory_kills_rose = false;  // in the cgroup of `run` itself, as the job ended
};

struct JobDiagnosis {
  std::vector<Finding> findings;  // best first, without the rules' advice
  std::optional<FirstFailure> first_failure;
};

// `from_output` are the findings of the job's standard error, read as a log with its `live_clues`.
JobDiagnosis diagnose_job(const JobFacts& facts, const HangFacts& hang, const JobEnd& end,
                          std::vector<Finding> from_output, const SiteLookup& look_up);

}  // namespace mpimedic::diagnose
