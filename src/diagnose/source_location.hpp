// From an address in a program or library to its source line.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace mpimedic::diagnose {

// "file:line (function)", or as much of it as is known. The address is the link-time one. Debug information
// is read from this machine only.
std::optional<std::string> source_location(const std::string& object, std::uint64_t address);

}  // namespace mpimedic::diagnose
