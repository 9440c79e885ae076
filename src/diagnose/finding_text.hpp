// Findings for people.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "diagnose/finding.hpp"

namespace mpimedic::diagnose {

// "CAUSE (CONFIDENCE)[, ranks 0-3]: SUMMARY"
std::string finding_header(const Finding& finding);

// What happened, the evidence, the fixes and the harmless lines, in a screenful at most. Every line starts
// with `prefix`, ends with a newline and is safe to print on a terminal. Empty for no findings.
std::string findings_text(const std::vector<Finding>& findings, std::string_view prefix);

}  // namespace mpimedic::diagnose
