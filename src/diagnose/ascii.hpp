// Character tests that ignore the locale and take any byte.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace mpimedic::diagnose {

inline constexpr std::size_t npos = std::string_view::npos;

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_blank(char c) { return c == ' ' || c == '\t'; }
constexpr char to_lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c + ('a' - 'A')) : c; }
constexpr bool is_letter(char c) { return static_cast<unsigned char>((c | 0x20) - 'a') < 26; }
constexpr bool is_hex(char c) { return is_digit(c) || static_cast<unsigned char>((c | 0x20) - 'a') < 6; }
constexpr bool is_word(char c) { return is_letter(c) || is_digit(c) || c == '_'; }

inline std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = to_lower(c);
  return lower;
}

inline std::string upper_case(std::string_view text) {
  std::string upper(text);
  for (char& c : upper) c = is_letter(c) ? static_cast<char>(to_lower(c) - ('a' - 'A')) : c;
  return upper;
}

constexpr bool holds(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

constexpr std::string_view trimmed(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

constexpr bool starts_like(std::string_view text, std::string_view lower) {
  if (text.size() < lower.size()) return false;
  for (std::size_t i = 0; i < lower.size(); ++i) {
    if (to_lower(text[i]) != lower[i]) return false;
  }
  return true;
}

// One look-up in place of a chain of comparisons.
class CharacterSet {
 public:
  template <class Test>
  explicit constexpr CharacterSet(Test test) {
    for (std::size_t c = 0; c < members_.size(); ++c) members_[c] = test(static_cast<char>(c));
  }
  constexpr bool operator()(char c) const { return members_[static_cast<unsigned char>(c)]; }

 private:
  std::array<bool, 256> members_{};
};

// Each of the following removes what it finds from the front of `text`.

// In any letter case.
constexpr bool take(std::string_view& text, std::string_view lower) {
  if (!starts_like(text, lower)) return false;
  text.remove_prefix(lower.size());
  return true;
}

template <class Test>
constexpr std::string_view take_while(std::string_view& text, const Test& test) {
  std::size_t size = 0;
  while (size < text.size() && test(text[size])) ++size;
  const std::string_view taken(text.data(), size);
  text.remove_prefix(size);
  return taken;
}

constexpr void skip_blanks(std::string_view& text) {
  take_while(text, [](char c) { return is_blank(c); });
}

// Nine digits at most.
constexpr std::optional<int> take_number(std::string_view& text) {
  std::size_t size = 0;
  unsigned number = 0;
  for (; size < text.size(); ++size) {
    const unsigned digit = static_cast<unsigned char>(text[size]) - unsigned{'0'};
    if (digit > 9) break;
    number = number * 10 + digit;
  }
  if (size == 0 || size > 9) return std::nullopt;
  text.remove_prefix(size);
  return static_cast<int>(number);
}

}  // namespace mpimedic::diagnose
