#include "diagnose/printable.hpp"

#include <array>
#include <bit>

namespace mpimedic::diagnose {
namespace {

struct Character {
  char32_t code;
  std::size_t size;
};

// An invalid byte is read as NUL.
Character first_character(std::string_view text) {
  constexpr Character invalid{0, 1};
  constexpr std::array<char32_t, 5> least{0, 0, 0x80, 0x800, 0x10000};
  const auto first = static_cast<unsigned char>(text.front());
  const auto size = static_cast<std::size_t>(std::countl_one(first));
  if (size == 0) return {first, 1};
  if (size == 1 || size > 4 || size > text.size()) return invalid;
  char32_t code = first & (0x7FU >> size);
  for (const char c : text.substr(1, size - 1)) {
    if ((c & 0xC0) != 0x80) return invalid;
    code = code << 6 | static_cast<char32_t>(c & 0x3F);
  }
  const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
  return code < least.at(size) || code > 0x10FFFF || surrogate ? invalid : Character{code, size};
}

bool is_unsafe(char32_t code) {
  return code < 0x20 || (code >= 0x7F && code < 0xA0) || (code >= 0x2028 && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

}  // namespace

std::string printable(std::string_view text, std::size_t longest) {
  std::string result;
  while (!text.empty()) {
    const Character character = first_character(text);
    if (result.size() + character.size > longest) return result + "...";
    if (character.code == '\t' || character.code == '\n') {
      result += ' ';
    } else {
      result += is_unsafe(character.code) ? "\xef\xbf\xbd" : text.substr(0, character.size);
    }
    text.remove_prefix(character.size);
  }
  return result;
}

}  // namespace mpimedic::diagnose
