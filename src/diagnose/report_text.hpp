// A stored report, for people.
#pragma once

#include <string>

#include "diagnose/report.hpp"
#include "diagnose/user_names.hpp"

namespace mpimedic::diagnose {

std::string report_text(const Report& report);
// For a ticket, with the names of users masked.
std::string report_markdown(const Report& report, std::string_view footer, UserNames users);

}  // namespace mpimedic::diagnose
