// Findings for people.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "diagnose/finding.hpp"

namespace mpimedic::diagnose {

// "CAUSE (CONFIDENCE)[, ranks 0-3]: SUMMARY"
std::string finding_header(const Finding& finding);

// "FILE:LINE: TEXT", with at most `longest` bytes of the text.
std::string evidence_text(const Evidence& evidence, std::size_t longest);

// What happened, the evidence, the fixes and the harmless lines, in a screenful at most. Every line starts
// with `prefix`, ends with a newline and is safe to print on a terminal. Empty for no findings.
std::string findings_text(const std::vector<Finding>& findings, std::string_view prefix);

// The same for harmless lines where there is no finding.
std::string harmless_text(const std::vector<Harmless>& harmless, std::string_view prefix);

// The same, more briefly, for advice.
std::string advice_text(const std::vector<Finding>& advice, std::string_view prefix);

// As a finding shows them.
std::string stacks_text(const std::vector<Stack>& stacks);

}  // namespace mpimedic::diagnose
