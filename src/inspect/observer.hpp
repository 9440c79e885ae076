// Looks at ranks again and again, to tell those that stand still from those that are only slow.
#pragma once

#include <chrono>
#include <vector>

#include "diagnose/stack/snapshot.hpp"
#include "inspect/ranks.hpp"

namespace mpimedic::inspect {

// One for each rank: where it was most of the time, and how much it has changed. That of a rank that has
// ended has no state. It returns early once all have moved on.
std::vector<diagnose::Snapshot> observe(const std::vector<LocalRank>& ranks, std::chrono::milliseconds time);

}  // namespace mpimedic::inspect
