// Splitting text and reading numbers.
#pragma once

#include <algorithm>
#include <charconv>
#include <optional>
#include <string_view>
#include <vector>

#include "record/text.hpp"

namespace mpimedic::launch {

using record::assignment_in;
using record::contains;
using record::file_name;
using record::is_listed;
using record::split;

// The whole text must be the number.
template <class Number>
std::optional<Number> parse_number(std::string_view text, int base = 10) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, base);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return number;
}

}  // namespace mpimedic::launch
