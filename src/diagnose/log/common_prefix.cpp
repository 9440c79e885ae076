#include "diagnose/log/common_prefix.hpp"

#include <algorithm>
#include <map>
#include <optional>

#include "diagnose/ascii.hpp"
#include "diagnose/log/prefix.hpp"

namespace mpimedic::diagnose::logs {
namespace {

constexpr std::size_t most_parts = 32, most_kinds_of_word = 4;

bool is_in_name(char c) { return is_word(c) || c == '.' || c == '/'; }

// A name, a number or a time; a run of blanks; or one other character. The text is not empty.
std::string_view first_part(std::string_view text) {
  std::size_t size = 1;
  const auto joins = [&](std::size_t at) {
    if (at + 1 >= text.size()) return false;
    return text[at] == '-'
               ? is_word(text[at + 1])
               : holds(":,+", text.substr(at, 1)) && is_digit(text[at - 1]) && is_digit(text[at + 1]);
  };
  if (is_blank(text.front())) {
    while (size < text.size() && is_blank(text[size])) ++size;
  } else if (is_in_name(text.front())) {
    while (size < text.size() && (is_in_name(text[size]) || joins(size))) ++size;
  }
  return text.substr(0, size);
}

// Each number is a single 0, and blanks are one.
std::string shape_of_part(std::string_view part) {
  if (is_blank(part.front())) return " ";
  std::string shape;
  for (const char c : part) {
    if (!is_digit(c) || !shape.ends_with('0')) shape += is_digit(c) ? '0' : c;
  }
  return shape;
}

bool is_labelled(std::string_view text) {
  const Prefixed prefixed = strip_prefixes(text);
  return prefixed.rank >= 0 || prefixed.process != 0;
}

// Nothing if the first part has another shape. An empty shape stands for any name.
std::optional<std::string_view> after_part(std::string_view text, std::string_view shape) {
  const std::string_view part = first_part(text);
  if (shape.empty() ? !is_in_name(part.front()) : shape_of_part(part) != shape) return std::nullopt;
  return text.substr(part.size());
}

// How the lines start.
struct Tally {
  std::string commonest_shape;
  std::size_t with_that_shape;
  std::size_t with_common_word;  // one of a few, such as a logger's levels
};

Tally tally_of(std::span<const std::string_view> lines) {
  std::map<std::string, std::size_t> counts;
  for (const std::string_view line : lines) ++counts[shape_of_part(first_part(line))];
  std::multimap<std::size_t, std::string_view, std::greater<>> commonest;
  for (const auto& [shape, count] : counts) commonest.emplace(count, shape);
  Tally tally{std::string(commonest.begin()->second), commonest.begin()->first, 0};
  std::size_t kinds = 0;
  for (const auto& [count, shape] : commonest) {
    if (is_in_name(shape.front()) && count > 1 && ++kinds <= most_kinds_of_word)
      tally.with_common_word += count;
  }
  return tally;
}

}  // namespace

CommonPrefix::CommonPrefix(std::span<const std::string_view> lines) {
  std::vector<std::string_view> rests;
  std::ranges::transform(lines, std::back_inserter(rests), trimmed);
  while (parts_.size() < most_parts) {
    std::erase(rests, "");
    // What tells the ranks and processes apart is left to `strip_prefixes`.
    const bool is_at_gap = parts_.empty() || !parts_.back().is_word;
    if (rests.size() < 2 || (is_at_gap && 2 * std::ranges::count_if(rests, is_labelled) > std::ssize(rests)))
      return;
    const auto [top, top_count, of_few_words] = tally_of(rests);
    // Some of the lines may come from elsewhere, and have no prefix at all.
    const std::size_t needed = parts_.empty() ? (rests.size() + 1) / 2 : (3 * rests.size() + 3) / 4;
    const bool is_name = is_in_name(top.front());
    if (top_count < 2 || (is_name ? of_few_words : top_count) < needed) return;
    const bool is_fixed = !is_name || (is_digit(top.front()) && top_count >= needed);
    parts_.push_back({is_name, is_fixed ? top : ""});
    for (std::string_view& rest : rests) rest = after_part(rest, parts_.back().shape).value_or("");
  }
}

std::string_view CommonPrefix::strip(std::string_view line) const {
  std::string_view rest = trimmed(line);
  std::string_view stripped = line;
  for (const Part& part : parts_) {
    if (rest.empty()) return rest;
    const std::optional<std::string_view> after = after_part(rest, part.shape);
    if (!after) break;
    rest = *after;
    if (!part.is_word || rest.empty()) stripped = rest;
  }
  return stripped;
}

}  // namespace mpimedic::diagnose::logs
