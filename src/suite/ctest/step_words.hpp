// Finds the step in a command line as ctest prints it: /path/mpimedic "test-step" "12" "/path/test" "word".
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "launch/system/text.hpp"
#include "suite/hook/protocol.hpp"

namespace mpimedic::suite {

struct StepWords {
  std::size_t number;
  std::string_view test_command;
};

inline std::optional<StepWords> find_step_words(std::string_view line) {
  const std::string before = std::string(" \"") + verb::step + "\" \"";
  const std::size_t start = line.find(before);
  if (start == std::string_view::npos) return std::nullopt;
  line.remove_prefix(start + before.size());
  const std::size_t end = line.find("\" ");
  const std::optional<std::size_t> number = launch::parse_number<std::size_t>(line.substr(0, end));
  if (!number || end == std::string_view::npos) return std::nullopt;
  return StepWords{*number, line.substr(end + 2)};
}

}  // namespace mpimedic::suite
