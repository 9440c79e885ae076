#include "launch/line/grammar.hpp"

#include "launch/system/text.hpp"
#include "record/settings.hpp"

namespace mpimedic::launch {
namespace {

std::optional<OptionMatch> match_name(const Grammar& grammar, std::string_view name) {
  for (const OptionGroup& group : grammar.options) {
    for (const std::string_view known : split(group.names, " ")) {
      if (grammar.ignores_case ? record::equal_ignoring_case(name, known) : name == known) {
        return OptionMatch{group.takes, group.role, std::nullopt};
      }
    }
  }
  return std::nullopt;
}

// Which option is meant does not matter, as long as all that it could be are alike.
std::optional<OptionMatch> match_abbreviation(const Grammar& grammar, std::string_view start) {
  std::optional<OptionMatch> match;
  for (const OptionGroup& group : grammar.options) {
    for (const std::string_view known : split(group.names, " ")) {
      if (!known.starts_with(start)) continue;
      if (match && (match->takes != group.takes || match->role != group.role)) return std::nullopt;
      match = OptionMatch{group.takes, group.role, std::nullopt};
    }
  }
  return match;
}

// Only the last letter may take a value, or matter to us.
std::optional<OptionMatch> match_letters(const Grammar& grammar, std::string_view letters) {
  std::optional<OptionMatch> match;
  for (std::size_t i = 0; i < letters.size(); ++i) {
    if (match && (match->takes != Takes::nothing || match->role != Role::none)) return std::nullopt;
    match = match_name(grammar, letters.substr(i, 1));
    if (!match) break;
  }
  return match;
}

}  // namespace

std::optional<OptionMatch> match_option(const Grammar& grammar, std::string_view word) {
  const bool two_dashes = word.starts_with("--");
  std::string_view name = word.substr(two_dashes ? 2 : 1);
  std::optional<std::string_view> attached_value;
  if (const std::size_t equals = name.find('=');
      grammar.attaches_values && equals != std::string_view::npos) {
    attached_value = name.substr(equals + 1);
    name = name.substr(0, equals);
  }
  if (name.empty()) return std::nullopt;

  std::optional<OptionMatch> match = match_name(grammar, name);
  if (!match && grammar.abbreviates) match = match_abbreviation(grammar, name);
  if (!match && grammar.clusters_letters && !two_dashes) match = match_letters(grammar, name);
  if (match) match->attached_value = attached_value;
  return match;
}

}  // namespace mpimedic::launch
