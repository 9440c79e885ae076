// What the guards have objected to, as findings without fixes.
#pragma once

#include <optional>
#include <vector>

#include "diagnose/finding.hpp"
#include "diagnose/job/job_facts.hpp"

namespace mpimedic::diagnose {

// Such errors are shown as findings, where the others are only folded.
bool stops_at_start(std::string_view cause);

// Its version text, or the path that a failed start has named.
std::string library_text(const JobFacts& facts);

// One finding per cause. The earliest comes first, since later errors often follow from it.
std::vector<Finding> error_findings(const JobFacts& facts);

// For a job that was required to use a GPU: the finding, unless it did.
std::optional<Finding> unused_gpu_finding(const JobFacts& facts);

}  // namespace mpimedic::diagnose
