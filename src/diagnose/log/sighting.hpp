// A line of the job's output, while it is examined and once it is kept.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "diagnose/log/prefix.hpp"
#include "diagnose/log/ranks.hpp"

namespace mpimedic::diagnose::logs {

struct Position {
  std::size_t file = 0;
  std::uint64_t line = 0;

  auto operator<=>(const Position&) const = default;

  bool within(std::uint64_t lines, const Position& other) const {
    return file == other.file && (line > other.line ? line - other.line : other.line - line) <= lines;
  }
};

struct SeenLine {
  Position position;
  std::string_view text;
  Prefixed prefixed;
  RankRange ranks;
};

struct Quote {
  Position position;
  std::string text;
};

}  // namespace mpimedic::diagnose::logs
