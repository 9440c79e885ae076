// The forms in which messages are compared.
#pragma once

#include <bitset>
#include <cstdint>
#include <string>
#include <string_view>

namespace mpimedic::diagnose::logs {

// Each run of blanks becomes one space. Newlines stay.
void collapse_blanks(std::string_view text, bool lower, std::string& result);
// Where the character that is at `at` in that result stands in the text.
std::size_t place_before_collapse(std::string_view text, std::size_t at);

// A message's shape is its text with each character of a number as "0". A number starts with a digit, and
// goes on with digits, a to f, and x.
std::string shape_of(std::string_view message);

// Reads up to `shape_padding` bytes past the end of the message.
std::uint64_t shape_hash(std::string_view message);
inline constexpr std::size_t shape_padding = 16;

// For many searches in one text, most of which fail.
class SearchedText {
 public:
  explicit SearchedText(std::string_view text);

  bool holds(std::string_view phrase) const {
    for (std::size_t at = 0; at + 3 <= phrase.size(); at += 2) {
      if (!triples_[hash(&phrase[at])]) return false;
    }
    return text_.find(phrase) != std::string_view::npos;
  }

 private:
  static constexpr std::size_t bits = 4096;
  static std::size_t hash(const char* triple) {
    return static_cast<std::size_t>(triple[0] * 961 + triple[1] * 31 + triple[2]) % bits;
  }

  std::string_view text_;
  std::bitset<bits> triples_;
};

}  // namespace mpimedic::diagnose::logs
