// What the ranks of a live job add to its output, for the rules to weigh.
#pragma once

#include <set>
#include <string>

#include "diagnose/job/job_facts.hpp"

namespace mpimedic::diagnose {

struct LiveClues {
  std::set<std::string, std::less<>> signs{};  // docs/rules.md lists them
  std::string lines{};                         // last words, which may have been redirected or dropped
};

LiveClues live_clues(const JobFacts& facts);

}  // namespace mpimedic::diagnose
