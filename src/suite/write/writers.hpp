// The results in each of their forms.
#pragma once

#include <string>
#include <vector>

#include "suite/compare/comparison.hpp"

namespace mpimedic::suite {

// What kept the run from doing all that was asked.
using Problems = std::vector<std::string>;

std::string comparison_text(const Comparison& comparison);
std::string comparison_json(const Comparison& comparison, const Problems& problems);
// It has no script and loads nothing.
std::string comparison_page(const Comparison& comparison, const Problems& problems, const std::string& title);
std::string junit_xml(const ModeResult& mode);

}  // namespace mpimedic::suite
