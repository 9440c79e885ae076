// Whether a line of a program's output reads like the reason for a failure. Allocates nothing.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <string_view>

namespace mpimedic::record {

constexpr bool is_alphanumeric(char letter) {
  return static_cast<unsigned char>((letter | 0x20) - 'a') < 26 || (letter >= '0' && letter <= '9');
}

// In any letter case, and not as a part of a longer word. The phrases are in lower case.
constexpr bool has_phrase(std::string_view line, std::initializer_list<std::string_view> phrases) {
  const auto is_same = [](char seen, char wanted) {
    return (seen >= 'A' && seen <= 'Z' ? seen | 0x20 : seen) == wanted;
  };
  for (std::size_t at = 0; at < line.size(); ++at) {
    if (at > 0 && is_alphanumeric(line[at - 1])) continue;
    for (const std::string_view phrase : phrases) {
      const std::size_t end = at + phrase.size();
      if (std::ranges::equal(line.substr(at, phrase.size()), phrase, is_same) &&
          (end == line.size() || !is_alphanumeric(line[end])))
        return true;
    }
  }
  return false;
}

// "0.5" or "1e-6"
constexpr bool has_real_number(std::string_view line) {
  const auto is_digit = [](char letter) { return letter >= '0' && letter <= '9'; };
  for (std::size_t at = 1; at + 1 < line.size(); ++at) {
    if (is_digit(line[at - 1]) &&
        ((line[at] == '.' && is_digit(line[at + 1])) || ((line[at] | 0x20) == 'e' && line[at + 1] == '-')))
      return true;
  }
  return false;
}

constexpr bool tells_of_failure(std::string_view line) {
  if (has_phrase(
          line, {"warning", "warn", "continuing", "ignoring", "ignored", "retrying", "will retry", "skipping",
                 "harmless", "non-fatal", "not fatal", "optional", "using default", "using defaults",
                 "falling back", "no error", "without error", "0 failed", "failed: 0"}))
    return false;
  if (has_phrase(line,
                 {"fatal",          "cannot",        "can not",    "can't",   "could not",       "couldn't",
                  "unable",         "failed",        "failure",    "invalid", "abort",           "aborting",
                  "exception",      "traceback",     "panicked",   "severe",  "no such",         "not found",
                  "does not exist", "out of memory", "not enough", "denied",  "terminate called"}))
    return true;
  // Solvers print their error at every step.
  return has_phrase(line, {"error"}) &&
         (!has_real_number(line) || line.find("ERROR:") != std::string_view::npos ||
          line.starts_with("Error: "));
}

}  // namespace mpimedic::record
