#include "diagnose/log/matcher.hpp"

#include <algorithm>

#include "diagnose/ascii.hpp"
#include "diagnose/log/line_buffer.hpp"

namespace mpimedic::diagnose::logs {
namespace {

constexpr std::size_t most_shapes = 20'000;
constexpr std::string_view own_name = "mpimedic";
constexpr std::string_view ctest_start = "test command:";

// A number starts with a digit and goes on in hexadecimal.
constexpr std::uint8_t starts_number = 1;
constexpr std::uint8_t continues_number = 2;
constexpr auto byte_kinds = [] {
  std::array<std::uint8_t, 256> kinds{};
  for (std::size_t byte = 0; byte < 128; ++byte) {
    const auto c = static_cast<char>(byte);
    kinds.at(byte) = is_digit(c) ? starts_number : (is_hex(c) || to_lower(c) == 'x' ? continues_number : 0);
  }
  return kinds;
}();

using ShapeRoom = std::array<char, LineBuffer::longest_line + 1>;

// The message with each number as "0".
std::string_view shape_of(std::string_view message, ShapeRoom& shape) {
  std::size_t size = 0;
  unsigned in_number = 0;
  for (const char c : message.substr(0, LineBuffer::longest_line)) {
    const unsigned kind = byte_kinds[static_cast<unsigned char>(c)];
    const unsigned digit = kind & starts_number;
    const unsigned skipped = in_number & (digit | kind >> 1);
    shape[size] = static_cast<char>(c & ~(digit * 0x0F));
    size += skipped ^ 1;
    in_number = digit | skipped;
  }
  return {shape.data(), size};
}

// The words of the tests come first, in the order of `tests_by_word`.
std::vector<std::string> words_of(const RuleBook& book, std::vector<Tests>& tests_by_word) {
  std::vector<std::string> words;
  std::unordered_map<std::string_view, std::size_t> indices;
  for (const LineTest& test : book.tests) {
    for (const std::string& word : test.literals.words) {
      const auto [at, added] = indices.try_emplace(word, words.size());
      if (added) words.push_back(word);
      tests_by_word.resize(words.size());
      tests_by_word[at->second].push_back(&test);
    }
  }
  for (const auto& more : {signal_words(), frame_words()})
    words.insert(words.end(), more.begin(), more.end());
  words.emplace_back(own_name);
  words.emplace_back(ctest_start);
  return words;
}

bool satisfies(std::string_view lower, const Clause& clause) {
  return std::ranges::any_of(clause, [lower](const std::string& phrase) { return holds(lower, phrase); });
}

bool satisfies(std::string_view lower, const Literals& literals) {
  return std::ranges::all_of(literals.clauses,
                             [lower](const Clause& clause) { return satisfies(lower, clause); });
}

// The same, if the numbers were others.
bool could_satisfy(std::string_view lower_shape, const Literals& literals) {
  const auto holds_shape = [lower_shape](std::string_view phrase) {
    ShapeRoom room;
    return holds(lower_shape, shape_of(phrase, room));
  };
  return std::ranges::all_of(literals.clauses,
                             [&](const Clause& clause) { return std::ranges::any_of(clause, holds_shape); });
}

}  // namespace

void collapse_blanks(std::string_view text, bool lower, std::string& result) {
  result.resize(text.size());
  char* const out = result.data();
  std::size_t size = 0;
  bool after_blank = false;
  for (const char c : text) {
    const bool blank = is_blank(c);
    out[size] = blank ? ' ' : (lower ? to_lower(c) : c);
    size += blank && after_blank ? 0 : 1;
    after_blank = blank;
  }
  result.resize(size);
}

Matcher::Matcher(const RuleBook& book) : book_(book), prefilter_(words_of(book, tests_by_word_)) {
  for (const LineTest& test : book.tests) {
    if (test.literals.words_have_digits) found_by_numbers_.push_back(&test);
  }
}

const Shape& Matcher::look_at(std::string_view message) {
  message_ = message;
  has_lower_ = false;
  ShapeRoom room;
  const std::uint64_t hash = std::hash<std::string_view>()(shape_of(message, room));
  auto found = shapes_.find(hash);
  if (found == shapes_.end()) {
    if (shapes_.size() == most_shapes) shapes_.clear();
    found = shapes_.emplace(hash, describe()).first;
  }
  ++found->second.count;
  return found->second;
}

std::string_view Matcher::lower() {
  if (!has_lower_) collapse_blanks(message_, true, lower_);
  has_lower_ = true;
  return lower_;
}

bool Matcher::is_excluded(const LineTest& test) {
  return !test.near && any_found_in(book_.conditions[test.condition].unless, lower());
}

bool Matcher::matches(const LineTest& test) {
  return satisfies(lower(), test.literals) && (test.literals.exact || test.pattern.found_in(lower())) &&
         !is_excluded(test);
}

void Matcher::add_test(const LineTest& test, std::string_view lower_shape, Shape& shape) {
  if (test.literals.reads_digits) {
    if (could_satisfy(lower_shape, test.literals)) shape.by_numbers.push_back(&test);
  } else if (matches(test)) {
    shape.matches.push_back(&test);
    return;
  }
  const std::string& source = test.pattern.source();
  if (holds(source, " ") || holds(source, "\\s") || holds(source, "\\n")) shape.if_wrapped.push_back(&test);
}

Shape Matcher::describe() {
  std::vector<std::size_t> words;
  prefilter_.list(std::string(lower()) + '\n', words);
  ShapeRoom room;
  const std::string_view lower_shape = shape_of(lower(), room);
  Tests tests = found_by_numbers_;
  std::erase_if(tests,
                [lower_shape](const LineTest* test) { return !could_satisfy(lower_shape, test->literals); });
  for (const std::size_t word : words) {
    if (word < tests_by_word_.size())
      tests.insert(tests.end(), tests_by_word_[word].begin(), tests_by_word_[word].end());
  }
  std::ranges::sort(tests);
  tests.erase(std::unique(tests.begin(), tests.end()), tests.end());

  Shape shape;
  for (const LineTest* test : tests) add_test(*test, lower_shape, shape);
  if (std::ranges::any_of(words, [this](std::size_t word) { return word >= tests_by_word_.size(); })) {
    shape.names_mpimedic = holds(lower(), own_name);
    shape.starts_ctest = lower().starts_with(ctest_start);
    shape.signal_leads = signal_leads(lower());
  }
  if (std::optional<Frame> frame = parse_frame(message_))
    shape.frame = std::make_shared<KnownFrame>(std::move(*frame));
  if (!shape.matches.empty() || !shape.by_numbers.empty() || shape.signal_leads != 0 || shape.frame) {
    shape.rank_lead = rank_lead(message_);
  }
  return shape;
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
  const auto line_at = [&ends](std::size_t at) {
    return static_cast<std::size_t>(std::ranges::upper_bound(ends, at) - ends.begin());
  };

  std::vector<std::pair<const LineTest*, Span>> found;
  for (const LineTest* test : tests) {
    if (!satisfies(flat, test->literals)) continue;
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
