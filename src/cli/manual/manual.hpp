// The forms in which mpimedic describes itself.
#pragma once

#include <string>
#include <vector>

#include "cli/command_help.hpp"

namespace mpimedic::cli {

using Manuals = std::vector<CommandManual>;

inline constexpr const char* version_line = "mpimedic " MPIMEDIC_VERSION;

std::string overview_text(const Manuals& manuals);
std::string help_text(const CommandManual& manual);
std::string man_page(const Manuals& manuals);
std::string bash_completion(const Manuals& manuals);
std::string zsh_completion(const Manuals& manuals);

}  // namespace mpimedic::cli
