// From an address in a program or library to its source line.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "diagnose/frame.hpp"

struct Dwfl_Module;

namespace mpimedic::diagnose {

// Thousands of ranks may ask at once, and compute nodes often have no route out. Call this before elfutils.
void use_local_debug_information_only();

std::string symbol_at(Dwfl_Module* module, std::uint64_t address);
// The function there, and then each that it was inlined into: at least one frame, with only its function,
// file and line. Slower, since it reads the debug information.
std::vector<Frame> functions_at(Dwfl_Module* module, std::uint64_t address);

// "solver.c:42 (exchange)", or as much of it as is known. The address is the link-time one.
std::optional<std::string> source_location(const std::string& object, std::uint64_t address);

}  // namespace mpimedic::diagnose
