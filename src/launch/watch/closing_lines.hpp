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

std::string own_lines(const std::vector<std::string>& texts);

// For a job that has started: what it has used, and what became of its GPU buffers.
std::vector<std::string> summary_texts(const diagnose::JobFacts& facts, const JobPlan& plan,
                                       record::GpuMode mode, const std::string& usage, bool has_failed);

// What the user has not read yet. The guard's errors were shown as they came, but only those that stop a job
// as it starts have fixes that depend on the MPI.
std::string diagnosis_lines(diagnose::JobDiagnosis diagnosis, const diagnose::JobFacts& facts,
                            const WatchedEnd& end, const GuardOptions& options, Adviser& adviser);

}  // namespace mpimedic::launch
