// What `run` says once the job has ended.
#pragma once

#include <string>

#include "diagnose/report.hpp"
#include "launch/line/job_plan.hpp"
#include "launch/watch/adviser.hpp"
#include "launch/watch/job_watch.hpp"

namespace mpimedic::launch {

// The crashes of tools, which the job has outlived.
std::string history_lines(const Outcome& outcome, const GuardOptions& options);

// "launch 2 of 4 (solver) failed: rank 1 got SIGSEGV"
std::string launch_line(const diagnose::LaunchReport& launch, int launches);

// The ranks' folded messages, and for a job that has started what became of its GPU buffers.
std::string summary_lines(const diagnose::JobFacts& facts, const JobPlan& plan, const GuardOptions& options,
                          bool started);

// What the user has not read yet. The guard's errors were shown as they came, but only those that stop a job
// as it starts have fixes that depend on the MPI.
std::string diagnosis_lines(diagnose::JobDiagnosis diagnosis, const diagnose::JobFacts& facts,
                            const WatchedEnd& end, const GuardOptions& options, Adviser& adviser);

}  // namespace mpimedic::launch
