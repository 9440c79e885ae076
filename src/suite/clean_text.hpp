// Users' text, fit for XML, HTML, JSON and a terminal.
#pragma once

#include <string>
#include <string_view>

#include "diagnose/printable.hpp"
#include "launch/system/text.hpp"

namespace mpimedic::suite {

inline std::string clean_lines(std::string_view text) {
  std::string lines;
  for (std::string_view line : launch::split(text, "\n")) {
    if (line.ends_with('\r')) line.remove_suffix(1);
    lines += diagnose::printable(line) + '\n';
  }
  lines.pop_back();
  return lines;
}

}  // namespace mpimedic::suite
