#include "diagnose/rules/pattern.hpp"

#include <re2/re2.h>

#include <algorithm>

#include "diagnose/ascii.hpp"

namespace mpimedic::diagnose {
namespace {

// Lets a space match a line break, and keeps negated classes within a line.
std::string for_wrapped_text(std::string_view source) {
  std::string result = "(?m)";
  bool in_class = false;
  while (!source.empty()) {
    std::size_t size = source.front() == '\\' ? 2 : 1;
    if (in_class) {
      if (source.starts_with("[:") && holds(source, ":]")) size = source.find(":]") + 2;
      in_class = source.front() != ']';
    } else if (take(source, " ") || take(source, "\\ ")) {
      result += "[ \n]";
      continue;
    } else if (!source.starts_with("[^]") && take(source, "[^")) {
      result += take(source, "-") ? "[^\n\\-" : "[^\n";
      in_class = true;
      continue;
    } else if (source.front() == '[') {
      size = source.starts_with("[^]") ? 3 : (source.starts_with("[]") ? 2 : 1);
      in_class = true;
    }
    result += source.substr(0, size);
    source.remove_prefix(std::min(size, source.size()));
  }
  return result;
}

std::size_t class_size(std::string_view source) {
  std::string_view rest = source.substr(source.starts_with("[^") ? 2 : 1);
  take(rest, "]");
  while (!rest.empty() && !take(rest, "]")) {
    std::size_t size = rest.front() == '\\' ? 2 : 1;
    if (rest.starts_with("[:") && holds(rest, ":]")) size = rest.find(":]") + 2;
    rest.remove_prefix(std::min(size, rest.size()));
  }
  return source.size() - rest.size();
}

// Lets all that may match a character of a number match "0". Gives up on codes, Unicode classes, quotations
// and literal braces, and then takes the whole line.
std::string for_zeroed_numbers(std::string_view source) {
  std::string result;
  for (std::size_t size = 1; !source.empty(); source.remove_prefix(std::min(size, source.size()))) {
    const char c = source.front();
    size = c == '[' ? class_size(source) : (c == '\\' ? 2 : 1);
    if (source.starts_with("(?")) size = std::min(source.find_first_of(":)>"), source.size()) + 1;
    if (c == '{') size = std::min(source.find_first_not_of("0123456789,", 1), source.size()) + 1;
    const std::string_view part = source.substr(0, size);
    if (c == '{' && (!part.ends_with('}') || !is_digit(part[1]))) return ".*";
    if (c == '\\' && is_word(part.back()) && !holds("_bBAzdDsSwWn", part.substr(1))) return ".*";
    const bool of_number = c == '[' || part == "\\D" || is_hex(c) || to_lower(c) == 'x';
    result += of_number ? "(?:" + std::string(part) + "|0)" : std::string(part);
  }
  return result;
}

re2::StringPiece piece(std::string_view text) { return {text.data(), text.size()}; }

RE2::Options options() {
  RE2::Options options(RE2::Latin1);  // logs hold any bytes
  options.set_case_sensitive(false);
  options.set_log_errors(false);
  options.set_max_mem(std::int64_t{1} << 20);
  return options;
}

}  // namespace

Pattern::Pattern(std::string_view source) {
  for (const char c : source) {
    if (c != ' ' || !source_.ends_with(' ')) source_ += c;
  }
}

const RE2& Pattern::compiled() const {
  if (!compiled_) compiled_ = std::make_shared<RE2>(for_wrapped_text(source_), options());
  return *compiled_;
}

std::string Pattern::error() const {
  if (compiled().ok()) return {};
  const RE2 as_written(source_, options());
  return as_written.ok() ? compiled().error() : as_written.error();
}

bool Pattern::found_in(std::string_view text) const {
  return compiled().Match(piece(text), 0, text.size(), RE2::UNANCHORED, nullptr, 0);
}

bool Pattern::is(std::string_view text) const {
  return compiled().Match(piece(text), 0, text.size(), RE2::ANCHOR_BOTH, nullptr, 0);
}

std::optional<Pattern::Match> Pattern::find(std::string_view text, std::size_t from) const {
  const RE2& expression = compiled();
  if (!expression.ok()) return std::nullopt;
  const std::map<std::string, int>& names = expression.NamedCapturingGroups();
  const int count = names.empty() ? 1 : expression.NumberOfCapturingGroups() + 1;
  std::vector<re2::StringPiece> groups(static_cast<std::size_t>(count));
  if (!expression.Match(piece(text), from, text.size(), RE2::UNANCHORED, groups.data(), count)) {
    return std::nullopt;
  }
  Match match;
  match.begin = static_cast<std::size_t>(groups.front().data() - text.data());
  match.end = match.begin + groups.front().size();
  for (const auto& [name, index] : names) {
    const re2::StringPiece& group = groups[static_cast<std::size_t>(index)];
    if (!group.empty()) match.captures[name].assign(group.data(), group.size());
  }
  return match;
}

std::string_view Pattern::reach_in_shape(std::string_view shape) const {
  constexpr int most_matches = 8;
  if (!zeroed_) {
    RE2::Options longest = options();
    longest.set_longest_match(true);
    zeroed_ = std::make_shared<RE2>(for_wrapped_text(for_zeroed_numbers(source_)), longest);
  }
  if (!zeroed_->ok()) return shape;
  std::size_t begin = shape.size();
  std::size_t end = 0;
  std::size_t from = 0;
  re2::StringPiece match;
  for (int count = 0;
       from < shape.size() && zeroed_->Match(piece(shape), from, shape.size(), RE2::UNANCHORED, &match, 1);
       ++count) {
    const auto at = static_cast<std::size_t>(match.data() - shape.data());
    if (count == most_matches || match.empty()) return shape;
    begin = std::min(begin, at);
    end = std::max(end, at + match.size());
    from = at + 1;
  }
  return shape.substr(begin, end - std::min(begin, end));
}

bool any_found_in(const Patterns& patterns, std::string_view text) {
  return std::ranges::any_of(patterns, [text](const Pattern& pattern) { return pattern.found_in(text); });
}

}  // namespace mpimedic::diagnose
