// What the ranks' last words say of a failure.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "diagnose/hang/hang_finding.hpp"
#include "diagnose/job/first_failure.hpp"

namespace mpimedic::diagnose {

// Those that belong to this failure, or null.
const LastWords* last_words_of(const Deaths& deaths, const FirstFailure& first);

// A misuse of MPI, a leak or a lack of memory: what the guard itself has seen.
std::optional<Finding> observed_finding(const JobFacts& facts, const FirstFailure& first,
                                        const SiteLookup& look_up);

// `program-gave-up`, which quotes the program and blames nobody.
std::optional<Finding> quoted_finding(const Deaths& deaths, const FirstFailure& first);

// The ranks' reasons and MPI's messages as lines of a log, since they may not have reached the job's output.
std::string last_words_log(const Deaths& deaths);

// "1.9 GiB (ulimit -v 2000000)"
std::string limit_text(const record::event::MemoryLimit& memory);

// A hang or deadlock is only the symptom if the ranks wait for one that has given up. Where that is not
// sure, the finding stays and quotes that rank.
Finding with_last_words(Finding hang_finding, const HangFacts& hang, const JobFacts& facts,
                        const SiteLookup& look_up);

}  // namespace mpimedic::diagnose
