// Findings for programs: the JSON report.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "diagnose/finding.hpp"
#include "diagnose/job_facts.hpp"

namespace mpimedic::diagnose {

// Bytes that are not UTF-8 become U+FFFD.
std::string report_json(const std::vector<Finding>& findings, const GpuCounters& gpu,
                        std::optional<int> first_failed_rank = std::nullopt);

}  // namespace mpimedic::diagnose
