// Text from a log, made safe to show.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace mpimedic::diagnose {

// One line of valid UTF-8. Blanks become spaces; control characters, those that change the direction of
// writing or that XML forbids, and invalid bytes become U+FFFD. Text past `longest` bytes becomes "...".
std::string printable(std::string_view text, std::size_t longest = SIZE_MAX);

}  // namespace mpimedic::diagnose
