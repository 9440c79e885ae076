#include "launch/line/grammar.hpp"

#include <cctype>

#include "launch/system/text.hpp"
#include "record/settings.hpp"

namespace mpimedic::launch {
namespace {

std::optional<OptionMatch> match_name(const Grammar& grammar, std::string_view name) {
  for (const auto& table : {grammar.options, grammar.inherited}) {
    for (const OptionGroup& group : table) {
      for (const std::string_view known : split(group.names, " ")) {
        if (grammar.ignores_case ? record::equal_ignoring_case(name, known) : name == known) {
          return OptionMatch{group.takes, group.role, std::nullopt};
        }
      }
    }
  }
  return std::nullopt;
}

// Which option is meant does not matter, as long as all that it could be are alike.
std::optional<OptionMatch> match_abbreviation(const Grammar& grammar, std::string_view start) {
  std::optional<OptionMatch> match;
  for (const auto& table : {grammar.options, grammar.inherited}) {
    for (const OptionGroup& group : table) {
      for (const std::string_view known : split(group.names, " ")) {
        if (known.size() == 1 || !known.starts_with(start)) continue;
        if (match && (match->takes != group.takes || match->role != group.role)) return std::nullopt;
        match = OptionMatch{group.takes, group.role, std::nullopt};
      }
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

bool is_count(Role role) {
  return role == Role::ranks || role == Role::groups || role == Role::ranks_per_group;
}

// The first letter that takes a value takes the rest of the word.
std::optional<OptionMatch> match_short_options(const Grammar& grammar, std::string_view letters) {
  std::optional<OptionMatch> match;
  std::vector<Role> earlier;
  for (; !letters.empty() && (!match || match->takes == Takes::nothing); letters.remove_prefix(1)) {
    if (match) earlier.push_back(match->role);
    match = match_name(grammar, letters.substr(0, 1));
    if (!match) return std::nullopt;
  }
  // Where long names may have one dash, -foo is as likely an unknown one as -f with the value "oo". Either
  // way, -foo=1 is one word.
  const auto next = static_cast<unsigned char>(letters.empty() ? '\0' : letters.front());
  const bool may_be_long = grammar.spelling == Spelling::mixed && std::isalpha(next) != 0;
  if (!match || (may_be_long && !contains(letters, "="))) return std::nullopt;
  // Nor is "p" a count: -np and -ppn are another launcher's, and their value is not the program.
  if (is_count(match->role) && std::islower(next) != 0) return std::nullopt;
  match->earlier_roles = std::move(earlier);
  if (!letters.empty()) match->attached_value = letters.substr(letters.starts_with('=') ? 1 : 0);
  return match;
}

}  // namespace

bool is_spectrum(const Grammar& grammar) {
  return match_name(grammar, "smpiargs") || match_name(grammar, "disable_gpu_hooks");
}

std::optional<OptionMatch> match_option(const Grammar& grammar, std::string_view word) {
  const bool like_getopt = grammar.spelling != Spelling::mpi;
  const bool two_dashes = word.starts_with("--");
  std::string_view name = word.substr(two_dashes ? 2 : 1);
  std::optional<std::string_view> attached_value;
  if (const std::size_t equals = name.find('=');
      (grammar.attaches_values || like_getopt) && equals != std::string_view::npos) {
    attached_value = name.substr(equals + 1);
    name = name.substr(0, equals);
  }
  if (name.empty()) return std::nullopt;

  std::optional<OptionMatch> match = match_name(grammar, name);
  if (like_getopt && !two_dashes && (!match || grammar.spelling == Spelling::getopt)) {
    return match_short_options(grammar, word.substr(1));
  }
  if (grammar.spelling == Spelling::getopt && name.size() == 1) match.reset();
  if (!match && grammar.abbreviates) match = match_abbreviation(grammar, name);
  if (!match && grammar.clusters_letters && !two_dashes) match = match_letters(grammar, name);
  // Sites add options through plugins. With its value attached, such an option leaves no doubt.
  if (!match && like_getopt && attached_value) match = OptionMatch{Takes::one, Role::none, std::nullopt};
  if (match) match->attached_value = attached_value;
  return match;
}

}  // namespace mpimedic::launch
