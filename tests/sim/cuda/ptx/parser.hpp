#pragma once

#include "program.hpp"
#include "tokens.hpp"

namespace sim::ptx {

// Throws a Rejection for anything outside the subset that docs/simulator.md states.
Program parse(std::string_view text);

}  // namespace sim::ptx
