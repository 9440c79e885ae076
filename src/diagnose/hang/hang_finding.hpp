// From where the ranks are to why they do not go on.
#pragma once

#include <optional>

#include "diagnose/finding.hpp"
#include "diagnose/hang/hang_facts.hpp"
#include "diagnose/hang/position_text.hpp"

namespace mpimedic::diagnose {

// `deadlock` or `hang`, with its suspects and stacks, the positions as evidence, and no fixes. Nothing unless
// a rank is stalled in MPI, or a deadlock is proven.
std::optional<Finding> hang_finding(const HangFacts& facts, const SiteLookup& look_up);

std::vector<Evidence> position_evidence(const HangFacts& facts, const SiteLookup& look_up);

}  // namespace mpimedic::diagnose
