// `mpimedic --help`, `--version`, `help`, `completion` and `man-page`.
#pragma once

#include <optional>
#include <string>

#include "launch/system/posix.hpp"

namespace mpimedic::cli {

// The text to print, if `words` start with one of these. Throws a launch::Failure for bad usage.
std::optional<std::string> manual_asked_for(const launch::Command& words);

}  // namespace mpimedic::cli
