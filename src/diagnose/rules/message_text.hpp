// The forms in which messages are compared.
#pragma once

#include <set>
#include <string>
#include <string_view>

namespace mpimedic::diagnose {

// Each run of blanks becomes one space. Newlines stay.
std::string collapse_blanks(std::string_view text);
// The same in lower case, as patterns see it.
std::string folded(std::string_view text);

// A message's shape is its text with each digit of a number as "0". A number starts with a digit, and goes on
// with digits, a to f, and x, which stays. `shape` is given by the caller, since this runs for every line.
void find_shape(std::string_view message, std::string& shape);

inline std::string shape_of(std::string_view message) {
  std::string shape;
  find_shape(message, shape);
  return shape;
}

// Those that it can have within a message, where it may start inside a number.
inline std::set<std::string> shapes_of_phrase(std::string_view phrase) {
  return {shape_of(phrase), shape_of('0' + std::string(phrase)).substr(1)};
}

}  // namespace mpimedic::diagnose
