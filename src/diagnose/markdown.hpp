// Findings for a ticket.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "diagnose/finding.hpp"
#include "diagnose/user_names.hpp"

namespace mpimedic::diagnose {

struct MarkdownParts {
  std::vector<Finding> findings{};
  std::vector<Finding> advice{};
  std::string details{};  // lines about the job
  std::string footer{};   // a sentence
};

// Nothing from a log or a report can become markup.
std::string findings_markdown(const MarkdownParts& parts, UserNames users);

}  // namespace mpimedic::diagnose
