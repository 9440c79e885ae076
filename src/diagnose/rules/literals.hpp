// The literal text that a regular expression cannot match without.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace mpimedic::diagnose {

// Phrases in lower case, of which a match holds at least one.
using Clause = std::vector<std::string>;

struct Literals {
  std::vector<Clause> clauses{};  // a match satisfies them all; the most selective is first
  bool exact = false;             // whatever satisfies the clause is a match
  bool reads_digits = false;      // the values of numbers may decide a match
};

inline constexpr std::size_t shortest_word = 3;

// The part of a phrase that the prefilter looks for.
std::string_view key_word(std::string_view phrase);
// Whether the first clause's key words are all long enough.
bool has_key_words(const Literals& literals);

// For RE2's syntax. Takes any text, but means nothing for an invalid expression.
Literals literals_of(std::string_view expression);

}  // namespace mpimedic::diagnose
