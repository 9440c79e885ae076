// Whether a job that has been watched for a few seconds is stuck, or only slow.
#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "diagnose/hang/hang_finding.hpp"

namespace mpimedic::diagnose {

struct Inspection {
  std::optional<Finding> finding{};  // without fixes
  std::string summary{};             // where there is none
  bool is_undecided = false;         // too little could be seen
};

// Every rank that was found has a snapshot, and those with a guard have a position too.
Inspection judge_inspection(HangFacts facts, std::chrono::milliseconds watched, const SiteLookup& look_up);

}  // namespace mpimedic::diagnose
