// From an address in a program or library to its source line.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

struct Dwfl_Module;

namespace mpimedic::diagnose {

// Either may be empty.
struct SourcePlace {
  std::string function;
  std::string line;  // "solver.c:42"

  // "solver.c:42 (exchange)", or as much of it as is known.
  std::string text() const;
  // Such as the C++ library's, whose code is compiled into the program.
  bool in_system_header() const;
};

// Thousands of ranks may ask at once, and compute nodes often have no route out. Call this before elfutils.
void use_local_debug_information_only();

std::string symbol_at(Dwfl_Module* module, std::uint64_t address);
// Slower, since it reads the debug information.
SourcePlace place_at(Dwfl_Module* module, std::uint64_t address);

// The address is the link-time one.
std::optional<std::string> source_location(const std::string& object, std::uint64_t address);

}  // namespace mpimedic::diagnose
