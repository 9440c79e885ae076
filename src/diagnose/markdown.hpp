// Findings for a ticket.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "diagnose/finding.hpp"
#include "diagnose/user_names.hpp"

namespace mpimedic::diagnose {

// `context` is a sentence about the job. Nothing from the log can become markup.
std::string findings_markdown(const std::vector<Finding>& findings, std::string_view context,
                              UserNames users);

}  // namespace mpimedic::diagnose
