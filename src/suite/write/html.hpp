// What the page and its plot share.
#pragma once

#include <string>
#include <string_view>

#include "suite/clean_text.hpp"
#include "suite/compare/comparison.hpp"

namespace mpimedic::suite {

// For an element's text, or an attribute's in double quotes.
inline std::string escaped(std::string_view text) {
  std::string html;
  for (const char letter : clean_lines(text)) {
    switch (letter) {
      case '&': html += "&amp;"; break;
      case '<': html += "&lt;"; break;
      case '>': html += "&gt;"; break;
      case '"': html += "&quot;"; break;
      default: html += letter;
    }
  }
  return html;
}

// An SVG of each test's time in each mode, slowest first. Empty if no test ran.
std::string plot_of_times(const Comparison& comparison);

}  // namespace mpimedic::suite
