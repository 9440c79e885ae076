// Which ranks of a hang are at fault, as opposed to those that wait for them.
#pragma once

#include "diagnose/finding.hpp"
#include "diagnose/hang/hang_facts.hpp"

namespace mpimedic::diagnose {

// Of ranks that all wait in MPI: the candidates in the place that has the fewest ranks. None if all are in
// one.
RankSet odd_ones_out(const HangFacts& facts, const RankSet& candidates);

// Gives the finding these suspects, as far as their processes are known, and all stacks.
void add_suspects(const HangFacts& facts, const RankSet& suspects, Finding& finding);

std::vector<Stack> merged_stacks(const HangFacts& facts, std::span<const Suspect> suspects = {});

// "computing in converge", if that is what all these ranks do. Else empty.
std::string common_state(const HangFacts& facts, const RankSet& ranks);

}  // namespace mpimedic::diagnose
