// A check for programs, which is also the file of --save and --compare.
#pragma once

#include "check/stored/baseline.hpp"

namespace mpimedic::check {

std::string checkup_json(const Checkup& checkup);

// `name` is for messages. Throws a launch::Failure that says what is wrong with the text.
Baseline parse_baseline(std::string_view text, const std::string& name);

inline constexpr std::size_t max_baseline_bytes = std::size_t{64} << 20;

}  // namespace mpimedic::check
