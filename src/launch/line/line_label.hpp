// The labels that launchers put before each line of a rank's output.
//
// A pattern is Hydra's -prepend-pattern: %r, %p and %g are numbers, %h is a host, %t a time and %% a percent
// sign. Beside those, %c is a date as ctime(3) writes it and %b is one or more [bracketed] fields.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace mpimedic::launch {

// No program prints these by chance, so they are always looked for.
std::vector<std::string> open_mpi_labels();
// "[3] " could be the program's own text, so these are looked for only where they may have been asked for.
std::vector<std::string> hydra_labels();

inline constexpr std::size_t longest_label = 160;

struct LabelMatch {
  enum class Kind : std::uint8_t { none, cut_short, whole };
  Kind kind = Kind::none;
  std::size_t length = 0;  // if whole
};

// Whether `text` starts with such a label, or ends inside what could become one.
LabelMatch match_label(std::string_view pattern, std::string_view text);

}  // namespace mpimedic::launch
