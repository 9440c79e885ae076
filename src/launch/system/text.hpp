// Splitting text and reading numbers.
#pragma once

#include <algorithm>
#include <charconv>
#include <optional>
#include <string_view>
#include <vector>

#include "record/text.hpp"

namespace mpimedic::launch {

using record::contains;
using record::file_name;

// The pieces between any of the separators, empty ones included.
inline std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> pieces;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find_first_of(separators, start), text.size());
    pieces.push_back(text.substr(start, end - start));
    start = end + 1;
  }
  return pieces;
}

// Tables write their lists as words with spaces between them.
inline bool is_listed(std::string_view word, std::string_view list) {
  const auto words = split(list, " ");
  return !word.empty() && std::find(words.begin(), words.end(), word) != words.end();
}

// The whole text must be the number.
template <class Number>
std::optional<Number> parse_number(std::string_view text, int base = 10) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, base);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return number;
}

}  // namespace mpimedic::launch
