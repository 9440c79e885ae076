// A check for people, in 80 columns.
#pragma once

#include "check/checkup.hpp"

namespace mpimedic::check {

std::string checkup_text(const Checkup& checkup, bool colour);

// The verified changes alone, for a shell.
std::string lines_to_paste(const Checkup& checkup);

}  // namespace mpimedic::check
