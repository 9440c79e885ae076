// What has slowed a launch or put it at risk, where the evidence is clear and the loss matters.
#pragma once

#include <vector>

#include "diagnose/finding.hpp"
#include "diagnose/usage/usage_facts.hpp"

namespace mpimedic::diagnose {

struct AdviceContext {
  bool has_failed = false;      // then ranks may have waited for one that was stuck
  bool mpi_might_copy = false;  // in place of the guard
};

// Lost data comes first, and then the largest loss. The fixes are left to the rules.
std::vector<Finding> advice_on(const UsageFacts& facts, const AdviceContext& context);

}  // namespace mpimedic::diagnose
