// Which layer a frame belongs to, by rules/frames.toml and a site's additions.
#pragma once

#include <string_view>

#include "diagnose/rules/rule_book.hpp"

namespace mpimedic::diagnose {

// The first rule that names it, or null.
const FrameRule* rule_for_function(const std::vector<FrameRule>& rules, std::string_view function);
// A library or a source file.
const FrameRule* rule_for_file(const std::vector<FrameRule>& rules, std::string_view file);

// For a process, which tells the library of each frame. That is surer than a function's name, which the
// program may have chosen too, and than a directory.
Owner owner_of_library(const std::vector<FrameRule>& rules, std::string_view path);

}  // namespace mpimedic::diagnose
