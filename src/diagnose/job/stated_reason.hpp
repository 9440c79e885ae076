// Finds the reason for giving up among a program's last lines.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "diagnose/job/last_words.hpp"

namespace mpimedic::diagnose {

struct StatedReason {
  std::string text;
  std::string raised_at{};  // of a Python exception
  // Nothing speaks against it: it was the program's last act, and it did not go on after it.
  bool is_sure = false;
  std::vector<std::string> lines{};  // those that belong to it
};

// `time` is when the program began to leave. Nothing unless a recent line reads like a failure.
std::optional<StatedReason> stated_reason(const std::vector<WrittenLine>& lines, std::uint64_t time);

// The last line, whatever it says, if the program has done nothing since.
std::optional<std::string> last_fresh_line(const std::vector<WrittenLine>& lines, std::uint64_t time);

}  // namespace mpimedic::diagnose
