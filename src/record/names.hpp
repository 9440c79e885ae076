// The names of an enum's values. An enum has them where a function `names_of` gives their list, in order.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string_view>
#include <type_traits>

namespace mpimedic::record {

template <class Enum>
constexpr auto name_of(Enum value) -> std::remove_cvref_t<decltype(names_of(value)[0])> {
  return names_of(value)[static_cast<std::size_t>(value)];
}

template <class Enum>
constexpr std::optional<Enum> named(std::string_view name) {
  const auto& names = names_of(Enum{});
  const auto found = std::find(names.begin(), names.end(), name);
  return found != names.end() ? std::optional(static_cast<Enum>(found - names.begin())) : std::nullopt;
}

}  // namespace mpimedic::record
