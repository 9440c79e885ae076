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

std::string Pattern::quoted(std::string_view text) { return RE2::QuoteMeta(piece(text)); }

const RE2& Pattern::compiled() const {
  if (!compiled_) compiled_ = std::make_shared<RE2>(for_wrapped_text(source_), options());
  return *compiled_;
}

std::string Pattern::error() const {
  if (compiled().ok()) return {};
  const RE2 as_written(source_, options());
  return as_written.ok() ? compiled().error() : as_written.error();
}

bool Pattern::reads_digits() const {
  // A count of repeats, and the range of all digits.
  static const RE2 same_for_all(R"((\\[dsw]|[.)\]])\{[\d,]+\}|\[(a-z)?0-9)", options());
  if (std::ranges::none_of(source_, is_digit)) return false;
  std::string rest = source_;
  RE2::GlobalReplace(&rest, same_for_all, "");
  return std::ranges::any_of(rest, is_digit);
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

bool any_found_in(const Patterns& patterns, std::string_view text) {
  return std::ranges::any_of(patterns, [text](const Pattern& pattern) { return pattern.found_in(text); });
}

}  // namespace mpimedic::diagnose
