// Slurm's own account of how a job ended, weighed against what its output suggests.
#pragma once

#include <string>

#include "diagnose/log/analysis.hpp"
#include "launch/scheduler/slurm_job.hpp"

namespace mpimedic::launch {

// "job 12: TIMEOUT, exit code 0:15, after 00:01:08 of 00:01:00"
std::string state_text(const SlurmJob& job);

bool has_ended_badly(const SlurmJob& job);

// Adds a finding if Slurm ended the job, and takes out the guesses at who did.
void apply_verdict(const SlurmJob& job, const diagnose::Rules& rules, diagnose::Diagnosis& diagnosis);

}  // namespace mpimedic::launch
