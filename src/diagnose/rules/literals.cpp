#include "diagnose/rules/literals.hpp"

#include <algorithm>
#include <optional>

#include "diagnose/ascii.hpp"

namespace mpimedic::diagnose {
namespace {

constexpr std::size_t most_phrases = 16;
constexpr int deepest_group = 50;

// Holds no space, since text may be wrapped there. Lines are cached without their numbers, so a word with
// digits is the last resort.
std::string_view longest_word(std::string_view phrase, bool with_digits) {
  std::string_view longest;
  while (!phrase.empty()) {
    const std::string_view word =
        take_while(phrase, [with_digits](char c) { return c != ' ' && (with_digits || !is_digit(c)); });
    if (word.size() > longest.size()) longest = word;
    if (!phrase.empty()) phrase.remove_prefix(1);
  }
  return longest;
}

bool has_digit(std::string_view word) { return std::ranges::any_of(word, is_digit); }

// The key word decides how often the prefilter stops, and the phrase how often that leads to more work.
std::size_t selectivity(const Clause& clause) {
  std::size_t least = SIZE_MAX;
  for (const std::string& phrase : clause) {
    const std::string_view word = key_word(phrase);
    if (word.size() < shortest_word) return 0;
    least = std::min(least, has_digit(word) ? 1 : 2 * word.size() + phrase.size());
  }
  return least;
}

bool less_selective(const Clause& one, const Clause& other) { return selectivity(one) < selectivity(other); }

// What is known of a part of an expression.
struct Part {
  std::optional<Clause> texts;  // all that it matches, if that is few
  std::vector<Clause> clauses{};

  void give_up_texts() {
    if (texts && std::ranges::none_of(*texts, &std::string::empty)) clauses.push_back(std::move(*texts));
    texts.reset();
  }
};

Part anything() { return {}; }
Part nothing() { return {Clause{""}}; }
Part character(char c) { return {Clause{std::string(1, to_lower(c))}}; }

Part either(Part one, Part other) {
  if (one.texts && other.texts && one.texts->size() + other.texts->size() <= most_phrases) {
    one.texts->insert(one.texts->end(), other.texts->begin(), other.texts->end());
    return one;
  }
  one.give_up_texts();
  other.give_up_texts();
  if (one.clauses.empty() || other.clauses.empty()) return anything();
  Clause clause = std::move(*std::ranges::max_element(one.clauses, less_selective));
  const Clause& more = *std::ranges::max_element(other.clauses, less_selective);
  clause.insert(clause.end(), more.begin(), more.end());
  return {std::nullopt, {std::move(clause)}};
}

void append_each(Clause& heads, const Clause& tails) {
  if (tails.size() == 1) {
    for (std::string& head : heads) head += tails.front();
    return;
  }
  Clause joined;
  for (const std::string& head : heads) {
    for (const std::string& tail : tails) joined.push_back(head + tail);
  }
  heads = std::move(joined);
}

class Parser {
 public:
  explicit Parser(std::string_view expression) : rest_(expression) {}

  Literals parse() {
    Part whole = alternatives(0);
    Literals literals;
    literals.exact = whole.texts && !has_assertion_;
    literals.reads_digits = reads_digits_;
    whole.give_up_texts();
    literals.clauses = std::move(whole.clauses);
    if (literals.clauses.empty()) return {.reads_digits = reads_digits_};
    std::iter_swap(literals.clauses.begin(), std::ranges::max_element(literals.clauses, less_selective));
    return literals;
  }

 private:
  char next() {
    if (rest_.empty()) return '\0';
    const char c = rest_.front();
    rest_.remove_prefix(1);
    return c;
  }

  void skip_past(char end) {
    while (!rest_.empty() && next() != end) continue;
  }

  std::string_view take_plain() {
    std::size_t size = 0;
    while (size < rest_.size() && (is_letter(rest_[size]) || rest_[size] == ' ' || rest_[size] == '_'))
      ++size;
    if (size > 0 && size < rest_.size() && holds("?*+{", rest_.substr(size, 1))) --size;
    const std::string_view plain = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return plain;
  }

  Part alternatives(int depth) {
    Part part = sequence(depth);
    while (take(rest_, "|")) part = either(std::move(part), sequence(depth));
    return part;
  }

  Part sequence(int depth) {
    Part whole = nothing();
    bool complete = true;
    while (!rest_.empty() && rest_.front() != '|' && rest_.front() != ')') {
      // Plain text is most of any pattern, and is taken in one piece.
      if (const std::string_view plain = take_plain(); !plain.empty()) {
        append_each(*whole.texts, {lower_case(plain)});
        continue;
      }
      Part part = repeated(depth);
      if (part.texts && whole.texts->size() * part.texts->size() <= most_phrases) {
        append_each(*whole.texts, *part.texts);
        continue;
      }
      complete = false;
      whole.give_up_texts();
      whole.clauses.insert(whole.clauses.end(), part.clauses.begin(), part.clauses.end());
      whole.texts = part.texts ? std::move(part.texts) : nothing().texts;
    }
    if (!complete) whole.give_up_texts();
    return whole;
  }

  Part repeated(int depth) {
    Part part = atom(depth);

    if (take(rest_, "?")) {
      part = either(std::move(part), nothing());
    } else if (take(rest_, "*")) {
      part = anything();
    } else if (take(rest_, "+")) {
      part.give_up_texts();
    } else if (rest_.size() > 2 && rest_[0] == '{' && is_digit(rest_[1])) {
      if (rest_[1] == '0') part = anything();
      part.give_up_texts();
      skip_past('}');
    } else {
      return part;
    }
    take(rest_, "?");
    return part;
  }

  Part atom(int depth) {
    const char c = next();
    reads_digits_ = reads_digits_ || is_digit(c);
    switch (c) {
      case '(': return group(depth);
      case '[': return character_class();
      case '\\': return escape();
      case '.': return anything();
      case '^':
      case '$': return assertion();
      default: return character(c);
    }
  }

  Part assertion() {
    has_assertion_ = true;
    return nothing();
  }

  Part group(int depth) {
    if (depth == deepest_group) {
      rest_ = {};
      return anything();
    }
    if (take(rest_, "?p<")) {
      skip_past('>');
    } else if (take(rest_, "?") && !take(rest_, ":")) {
      has_assertion_ = true;  // flags
      take_while(rest_, [](char c) { return c != ':' && c != ')'; });
      take(rest_, ":");
    }
    Part part = alternatives(depth + 1);
    take(rest_, ")");
    return part;
  }

  Part escape() {
    const char c = next();
    if (holds("bBAz", {&c, 1})) return assertion();
    if (!is_word(c) || c == '_') return character(c);
    if (holds("dDsSwWn", {&c, 1})) return anything();
    // A code, a Unicode class or a quotation.
    reads_digits_ = true;
    if (c == 'Q') {
      rest_.remove_prefix(std::min(rest_.find("\\E"), rest_.size()));
    } else if (rest_.starts_with('{')) {
      skip_past('}');
    } else if (c != 'E') {
      take_while(rest_, is_word);
    }
    return anything();
  }

  Part character_class() {
    const std::string_view start = rest_;
    take(rest_, "^");
    take(rest_, "]");
    while (!rest_.empty() && rest_.front() != ']') {
      if (take(rest_, "0-9")) continue;
      if (take(rest_, "[:")) {
        skip_past(']');
        continue;
      }
      reads_digits_ = reads_digits_ || is_digit(rest_.front());
      if (next() == '\\') next();
    }
    const std::string_view members = start.substr(0, start.size() - rest_.size());
    take(rest_, "]");
    const bool has_range = members.size() > 2 && holds(members.substr(1, members.size() - 2), "-");
    if (members.empty() || members.size() > 3 || has_range || members.find_first_of("^\\[") != members.npos) {
      return anything();
    }
    Part part = character(members.front());
    for (const char c : members.substr(1)) part = either(std::move(part), character(c));
    return part;
  }

  std::string_view rest_;
  bool has_assertion_ = false;
  bool reads_digits_ = false;
};

}  // namespace

std::string_view key_word(std::string_view phrase) {
  const std::string_view word = longest_word(phrase, false);
  return word.size() >= shortest_word ? word : longest_word(phrase, true);
}

bool has_key_words(const Literals& literals) {
  return !literals.clauses.empty() && selectivity(literals.clauses.front()) > 0;
}

Literals literals_of(std::string_view expression) { return Parser(expression).parse(); }

}  // namespace mpimedic::diagnose
