// The labels that launchers put before each line of a rank's output.
//
// A pattern is Hydra's -prepend-pattern: %r, %p and %g are numbers, %h is a host, %t a time and %% a percent
// sign. Beside those, %c is a date as ctime(3) writes it and %b is one or more [bracketed] fields, %w is a
// number that may be padded with spaces, and a leading %^ holds the label to the start of a line.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace mpimedic::launch {

// No program prints these by chance, so they are always looked for.
std::vector<std::string> open_mpi_labels();
// "[3] " could be the program's own text, so these are looked for only where they may have been asked for.
inline constexpr std::array<std::string_view, 2> hydra_labels{"[%r] ", "%t : "};
// Of srun, flux and jsrun. srun puts the part of a heterogeneous job first.
inline constexpr std::array<std::string_view, 2> rank_labels{"%w: ", "P%r %w: "};
inline constexpr std::array<std::string_view, 1> pals_labels{"%h %r: "};
// For a script, which may start any of them.
inline constexpr std::array<std::string_view, 3> script_labels{"[%r] ", "%t : ", "%^%w: "};

inline constexpr std::string_view label_anchor = "%^";

inline constexpr std::size_t longest_label = 160;

struct LabelMatch {
  enum class Kind : std::uint8_t { none, cut_short, whole };
  Kind kind = Kind::none;
  std::size_t length = 0;  // if whole
};

// Whether `text` starts with such a label, or ends inside what could become one.
LabelMatch match_label(std::string_view pattern, std::string_view text);

}  // namespace mpimedic::launch
