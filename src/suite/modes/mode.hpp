// The ways in which a suite is run.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string_view>

#include "record/settings.hpp"

namespace mpimedic::suite {

enum class Mode { host, native, staged };
inline constexpr std::array<std::string_view, 3> mode_names{"host", "native", "staged"};

constexpr std::string_view name_of(Mode mode) { return mode_names[static_cast<std::size_t>(mode)]; }

constexpr std::optional<Mode> parse_mode(std::string_view text) {
  for (std::size_t i = 0; i < mode_names.size(); ++i) {
    if (record::equal_ignoring_case(text, mode_names[i])) return static_cast<Mode>(i);
  }
  return std::nullopt;
}

}  // namespace mpimedic::suite
