#include "cli/suggestion.hpp"

#include <algorithm>
#include <cctype>
#include <string>

namespace mpimedic::cli {
namespace {

constexpr std::size_t longest_typo = 64;
constexpr std::size_t shortest_part = 3;

std::string plain_form(std::string_view word) {
  std::string plain(word.substr(std::min(word.find_first_not_of('-'), word.size())));
  for (char& c : plain) c = c == '_' ? '-' : static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return plain;
}

// A letter added, dropped or changed is one edit, and so are two neighbours swapped.
std::size_t edits_between(const std::string& a, const std::string& b) {
  std::vector edits(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
  for (std::size_t i = 0; i <= a.size(); ++i) {
    for (std::size_t j = 0; j <= b.size(); ++j) {
      if (i == 0 || j == 0) {
        edits[i][j] = i + j;
        continue;
      }
      edits[i][j] = std::min(
          {edits[i - 1][j] + 1, edits[i][j - 1] + 1, edits[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        edits[i][j] = std::min(edits[i][j], edits[i - 2][j - 2] + 1);
    }
  }
  return edits[a.size()][b.size()];
}

// Lower is closer.
std::optional<std::size_t> distance_of(const std::string& typed, const std::string& name) {
  // Without its "no", a flag would say the opposite.
  if (typed.starts_with("no") != name.starts_with("no")) return std::nullopt;
  const std::size_t edits = edits_between(typed, name);
  if (edits <= std::min(typed.size() + 1, name.size()) / 3) return edits;
  if (typed.size() < shortest_part) return std::nullopt;
  if (name.starts_with(typed) || typed.starts_with(name + '-')) return longest_typo;
  return name.ends_with('-' + typed) ? std::optional(longest_typo + 1) : std::nullopt;
}

}  // namespace

std::optional<std::string_view> meant_by(std::string_view typed, const std::vector<std::string_view>& known) {
  if (typed.size() > longest_typo) return std::nullopt;
  const std::string plain = plain_form(typed);
  std::optional<std::string_view> best;
  std::size_t least = SIZE_MAX;
  for (const std::string_view name : known) {
    const std::optional<std::size_t> distance = distance_of(plain, plain_form(name));
    if (!distance || *distance > least) continue;
    best = *distance < least ? std::optional(name) : std::nullopt;
    least = *distance;
  }
  return best;
}

}  // namespace mpimedic::cli
