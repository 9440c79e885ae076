// Finds the programs in a launcher's command line.
#pragma once

#include <cstddef>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "launch/line/grammar.hpp"
#include "launch/line/options.hpp"
#include "launch/system/failure.hpp"
#include "launch/system/posix.hpp"

namespace mpimedic::launch {

struct ProgramWord {
  std::size_t index = 0;  // in the command
  ProgramSearch search;
};

struct LaunchLine {
  std::vector<ProgramWord> programs;
  std::set<std::size_t> taken_over{};  // indexes of options that `exec` serves in the launcher's place
  std::vector<std::string> labels;     // patterns of line_label.hpp
  bool merges_output = false;          // the ranks' standard error arrives on standard output
};

// A line that names no program is the launcher's to answer. Throws a Failure where the split would be a
// guess.
LaunchLine parse_launch_line(const Grammar& grammar, const Command& command);

// For a line that `run` cannot rewrite: the reason, then how to use `exec`.
Failure use_exec_instead(std::string_view reason, std::string_view launcher);

}  // namespace mpimedic::launch
