#include "diagnose/log/matcher.hpp"

#include <algorithm>

#include "diagnose/ascii.hpp"
#include "diagnose/log/first_error.hpp"
#include "diagnose/rules/message_text.hpp"

namespace mpimedic::diagnose::logs {
namespace {

constexpr std::size_t most_shapes = 32'768;
constexpr std::string_view own_name = "mpimedic";
constexpr std::string_view ctest_start = "test command:";

Pattern structure_pattern() {
  std::string source(frame_start_pattern);
  for (const std::vector<std::string_view>& words :
       {signal_words(), error_words(), {own_name, ctest_start}}) {
    for (const std::string_view word : words) {
      for (const std::string& shape : shapes_of_phrase(word)) source += '|' + Pattern::quoted(shape);
    }
  }
  return Pattern(source);
}

}  // namespace

Matcher::Matcher(const RuleBook& book) : book_(book), structure_(structure_pattern()) {}

template <class Shape>
std::pair<Shape&, bool> Matcher::find_or_add(std::unordered_map<std::size_t, Shape>& known,
                                             std::string_view text) {
  if (known.size() == most_shapes) known.clear();
  find_shape(text, shape_);
  const auto [at, is_new] = known.try_emplace(std::hash<std::string>()(shape_));
  return {at->second, is_new};
}

LineShape& Matcher::glance_at(std::string_view line) {
  const auto [shape, is_new] = find_or_add(lines_, line);
  if (is_new) {
    const std::string lower = folded(shape_);
    shape.has_words = structure_.found_in(lower) || !book_.filter().candidates(lower).empty();
  }
  ++shape.count;
  return shape;
}

const MessageShape& Matcher::look_at(std::string_view message) {
  message_ = message;
  lower_.reset();
  const auto [shape, is_new] = find_or_add(messages_, message);
  if (is_new) describe(shape);
  return shape;
}

std::string_view Matcher::lower() {
  if (!lower_) lower_ = folded(message_);
  return *lower_;
}

bool Matcher::is_excluded(const LineTest& test, std::string_view lower) const {
  return !test.near && any_found_in(book_.conditions[test.condition].unless, lower);
}

bool Matcher::matches(const LineTest& test) {
  return test.pattern.found_in(lower()) && !is_excluded(test, lower());
}

void Matcher::describe(MessageShape& shape) {
  const std::string lower_shape = shape_of(lower());
  for (const int index : book_.filter().candidates(lower_shape)) {
    const LineTest& test = book_.tests[static_cast<std::size_t>(index)];
    if (test.reads_digits) {
      shape.by_numbers.push_back(&test);
    } else if (matches(test)) {
      shape.matches.push_back(&test);
    }
  }
  if (structure_.found_in(lower_shape)) {
    shape.is_like_error = reads_like_error(message_);
    shape.names_mpimedic = holds(lower(), own_name);
    shape.starts_ctest = lower().starts_with(ctest_start);
    shape.signal = signal_shape(lower());
  }
  if (std::optional<FrameLine> frame = parse_frame(message_))
    shape.frame = std::make_shared<KnownFrame>(std::move(*frame));
  if (!shape.matches.empty() || !shape.by_numbers.empty() || shape.signal.leads != 0 || shape.frame ||
      shape.is_like_error) {
    shape.rank_at = rank_offset(message_);
  }
}

std::vector<WrappedMatch> Matcher::wrapped_matches(std::span<const std::string_view> messages) const {
  std::string text;
  std::vector<std::size_t> starts{0};
  for (const std::string_view message : messages) {
    (text += folded(message)) += '\n';
    starts.push_back(text.size());
  }
  std::string flat = shape_of(text);
  std::ranges::replace(flat, '\n', ' ');
  const auto line_at = [&starts](std::size_t at) {
    return static_cast<std::size_t>(std::ranges::upper_bound(starts, at) - starts.begin()) - 1;
  };

  std::vector<WrappedMatch> found;
  for (const int index : book_.filter().candidates(flat)) {
    const LineTest& test = book_.tests[static_cast<std::size_t>(index)];
    for (std::size_t from = 0; from < text.size();) {
      const std::optional<Pattern::Match> match = test.pattern.find(text, from);
      if (!match || match->begin == match->end) break;
      const std::size_t first = line_at(match->begin);
      const std::size_t last = line_at(match->end - 1);
      const std::string_view lines =
          std::string_view(text).substr(starts[first], starts[last + 1] - starts[first]);
      if (first < last && !is_excluded(test, lines)) found.push_back({&test, first, last});
      from = starts[first + 1];
    }
  }
  return found;
}

}  // namespace mpimedic::diagnose::logs
