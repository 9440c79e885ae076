#include "diagnose/log/matcher.hpp"

#include <algorithm>
#include <functional>
#include <unordered_map>

#include "diagnose/ascii.hpp"
#include "diagnose/log/first_error.hpp"

namespace mpimedic::diagnose::logs {
namespace {

constexpr std::size_t most_shapes = 16'384;
constexpr std::size_t ways = 4;  // slots that a hash may take
constexpr std::uint64_t frequent = 32;
constexpr std::size_t long_phrase = 12;
constexpr std::string_view own_name = "mpimedic";
constexpr std::string_view ctest_start = "test command:";

template <class Holds>
bool satisfies(const std::vector<Clause>& clauses, Holds holds_phrase) {
  return std::ranges::all_of(clauses,
                             [&](const Clause& clause) { return std::ranges::any_of(clause, holds_phrase); });
}

bool has_digit(std::string_view text) { return std::ranges::any_of(text, is_digit); }

// How much of a phrase falls within the message, if its key word is at `at`.
std::size_t seen_size(std::string_view text, std::size_t at, std::string_view phrase, std::size_t offset) {
  return std::min(at, offset) + std::min(text.size() - at, phrase.size() - offset);
}

// Whether the text around a word is that of the phrase, as far as the message goes.
bool agrees(std::string_view text, std::size_t at, std::string_view phrase, std::size_t offset,
            std::size_t size) {
  const std::size_t before = std::min(at, offset);
  const std::size_t after = std::min(text.size() - at, phrase.size() - offset);
  for (std::size_t i = size; i < after; ++i) {
    if (text[at + i] != phrase[offset + i]) return false;
  }
  for (std::size_t i = 1; i <= before; ++i) {
    if (text[at - i] != phrase[offset - i]) return false;
  }
  return (before == offset || phrase[offset - before - 1] == ' ') &&
         (offset + after == phrase.size() || phrase[offset + after] == ' ');
}

}  // namespace

// The structure's words come first, so that their indices are fixed.
std::vector<std::string> Matcher::index_words() {
  std::vector<std::string> words = signal_words();
  signal_words_ = words.size();
  for (std::string& word : frame_words()) words.push_back(std::move(word));
  for (std::string& word : error_words()) words.push_back(std::move(word));
  words.emplace_back(own_name);
  words.emplace_back(ctest_start);
  triggers_.resize(words.size());

  std::unordered_map<std::string_view, std::size_t> indices;
  for (const LineTest& test : book_.tests) {
    for (const std::string& phrase : test.literals.clauses.front()) {
      const std::string_view word = key_word(phrase);
      const auto [at, added] = indices.try_emplace(word, words.size());
      if (added) words.emplace_back(word);
      triggers_.resize(words.size());
      const auto offset = static_cast<std::size_t>(word.data() - phrase.data());
      triggers_[at->second].push_back({&test, shape_of(phrase), offset, word.size()});
      if (has_digit(word)) found_by_numbers_.push_back(triggers_[at->second].back());
    }
  }
  return words;
}

Matcher::Matcher(const RuleBook& book) : book_(book), prefilter_(index_words()), slots_(most_shapes) {}

const Shape& Matcher::look_at(std::string_view message) {
  message_ = message;
  has_lower_ = false;
  const std::uint64_t hash = shape_hash(message);
  const std::size_t first = hash % (slots_.size() / ways) * ways;
  std::size_t way = 0;
  while (way < ways && slots_[first + way].shape && slots_[first + way].hash != hash) ++way;
  Slot& slot = slots_[first + (way == ways ? described_ % ways : way)];
  Shape& shape = way < ways && slot.shape ? *slot.shape : add_shape(slot, hash);
  if (++shape.count == frequent) narrow(shape.by_numbers);
  return shape;
}

[[gnu::noinline]] Shape& Matcher::add_shape(Slot& slot, std::uint64_t hash) {
  if (slot.shape) *slot.shape = {};
  if (!slot.shape) slot.shape = std::make_unique<Shape>();
  slot.hash = hash;
  ++described_;
  describe(*slot.shape);
  return *slot.shape;
}

// Drops the tests that no numbers can satisfy, and finds which bytes decide the others.
[[gnu::noinline]] void Matcher::narrow(std::vector<NumberTest>& tests) {
  if (tests.empty()) return;
  const std::string shape = shape_of(lower());
  for (NumberTest& test : tests) {
    const std::string_view reach = test.test->pattern.reach_in_shape(shape);
    const auto begin = static_cast<std::size_t>(reach.data() - shape.data());
    test.begin = place_before_collapse(message_, begin);
    test.size = place_before_collapse(message_, begin + reach.size()) - test.begin;
  }
  std::erase_if(tests, [](const NumberTest& test) { return test.size == 0; });
}

std::string_view Matcher::lower() {
  if (!has_lower_) collapse_blanks(message_, true, lower_);
  has_lower_ = true;
  return lower_;
}

bool Matcher::is_excluded(const LineTest& test) {
  return !test.near && any_found_in(book_.conditions[test.condition].unless, lower());
}

[[gnu::noinline]] bool Matcher::matches_anew(const NumberTest& test) {
  const auto holds_phrase = [text = lower()](const std::string& phrase) { return holds(text, phrase); };
  if (satisfies(test.clauses, holds_phrase) &&
      (test.test->literals.exact || test.test->pattern.found_in(lower())))
    return !is_excluded(*test.test);
  test.missed = message_.substr(test.begin, test.size);
  return false;
}

bool Matcher::confirms(const LineTest& test) {
  return (test.literals.exact || test.pattern.found_in(lower())) && !is_excluded(test);
}

void Matcher::add_test(const LineTest& test, const SearchedText& lower_shape, Shape& shape) {
  const auto could_hold = [&lower_shape](const std::string& phrase) {
    return has_digit(phrase) ? lower_shape.holds(shape_of(phrase)) : lower_shape.holds(phrase);
  };
  if (satisfies(test.literals.clauses, could_hold)) {
    if (test.literals.reads_digits) {
      NumberTest& by_numbers = shape.by_numbers.emplace_back(NumberTest{&test, {}});
      for (Clause clause : test.literals.clauses) {
        std::erase_if(clause, std::not_fn(could_hold));
        if (std::ranges::all_of(clause, has_digit)) by_numbers.clauses.push_back(std::move(clause));
      }
    } else if (confirms(test)) {
      shape.matches.push_back(&test);
      return;
    }
  }
  const std::string& source = test.pattern.source();
  if (holds(source, " ") || holds(source, "\\s") || holds(source, "\\n")) shape.if_wrapped.push_back(&test);
}

void Matcher::describe(Shape& shape) {
  const std::string lower_shape = shape_of(lower());
  places_.clear();
  lower_ += '\n';
  prefilter_.list(lower_, places_);
  lower_.pop_back();
  shape.has_words = !places_.empty();

  Tests tests;
  std::uint64_t leads = 0;
  bool has_long_phrase = false;
  for (const auto& [word, at] : places_) {
    if (word < signal_words_) leads |= std::uint64_t{1} << word;
    for (const Trigger& trigger : triggers_[word]) {
      if (!agrees(lower_shape, at, trigger.phrase, trigger.offset, trigger.size)) continue;
      tests.push_back(trigger.test);
      has_long_phrase =
          has_long_phrase || seen_size(lower_shape, at, trigger.phrase, trigger.offset) >= long_phrase;
    }
  }
  for (const Trigger& trigger : found_by_numbers_) {
    if (holds(lower_shape, trigger.phrase)) tests.push_back(trigger.test);
  }
  std::ranges::sort(tests);
  tests.erase(std::unique(tests.begin(), tests.end()), tests.end());
  if (!tests.empty()) {
    const SearchedText searched(lower_shape);
    for (const LineTest* test : tests) add_test(*test, searched, shape);
  }
  // Where messages hardly repeat, a common word alone does not get lines joined.
  if (described_ > most_shapes && !has_long_phrase) shape.if_wrapped.clear();

  shape.is_like_error = shape.has_words && reads_like_error(message_);
  shape.names_mpimedic = holds(lower_, own_name);
  shape.starts_ctest = lower_.starts_with(ctest_start);
  if (leads != 0) shape.signal = signal_shape(lower_, leads);
  if (std::optional<FrameLine> frame = parse_frame(message_))
    shape.frame = std::make_shared<KnownFrame>(std::move(*frame));
  if (!shape.matches.empty() || !shape.by_numbers.empty() || shape.signal.leads != 0 || shape.frame ||
      shape.is_like_error) {
    shape.rank_at = rank_offset(message_);
  }
}

std::vector<std::pair<const LineTest*, Matcher::Span>> Matcher::wrapped_matches(
    const Tests& tests, const std::vector<std::string_view>& messages, std::size_t own) {
  std::string text;
  std::string part;
  std::vector<std::size_t> ends;
  for (const std::string_view message : messages) {
    collapse_blanks(message, true, part);
    text += part + '\n';
    ends.push_back(text.size());
  }
  std::string flat = text;
  std::ranges::replace(flat, '\n', ' ');
  const SearchedText searched(flat);
  const auto holds_phrase = [&searched](const std::string& phrase) { return searched.holds(phrase); };
  const auto line_at = [&ends](std::size_t at) {
    return static_cast<std::size_t>(std::ranges::upper_bound(ends, at) - ends.begin());
  };

  std::vector<std::pair<const LineTest*, Span>> found;
  for (const LineTest* test : tests) {
    if (!satisfies(test->literals.clauses, holds_phrase)) continue;
    for (std::size_t from = 0; from < ends[own];) {
      const std::optional<Pattern::Match> match = test->pattern.find(text, from);
      if (!match) break;
      const Span span{line_at(match->begin), line_at(match->end - 1)};
      if (span.first <= own && own <= span.last && span.first < span.last && !is_excluded(*test)) {
        found.emplace_back(test, span);
        break;
      }
      from = ends[span.first];
    }
  }
  return found;
}

}  // namespace mpimedic::diagnose::logs
