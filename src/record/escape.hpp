// Any bytes as a word to which no launcher, job file or shell gives a meaning.
#pragma once

#include <charconv>
#include <string>
#include <string_view>

namespace mpimedic::record {

// Two hexadecimal digits follow it. srun would expand a %.
inline constexpr char escape_sign = '+';

inline std::string escaped(std::string_view bytes) {
  constexpr std::string_view plain = "-_.,/";
  constexpr std::string_view digits = "0123456789abcdef";
  std::string word;
  for (const char byte : bytes) {
    const auto code = static_cast<unsigned char>(byte);
    const bool letter = (code | 0x20) >= 'a' && (code | 0x20) <= 'z';
    const bool starts_comment = byte == '/' && word.ends_with('/');
    if (letter || (code >= '0' && code <= '9') ||
        (plain.find(byte) != std::string_view::npos && !starts_comment)) {
      word += byte;
    } else {
      word += {escape_sign, digits[code >> 4], digits[code & 15]};
    }
  }
  return word;
}

inline std::string unescaped(std::string_view word) {
  std::string bytes;
  for (std::size_t at = 0; at < word.size(); ++at) {
    unsigned char code = word[at];
    if (code == escape_sign && at + 2 < word.size()) {
      std::from_chars(&word[at + 1], &word[at + 1] + 2, code, 16);
      at += 2;
    }
    bytes += static_cast<char>(code);
  }
  return bytes;
}

}  // namespace mpimedic::record
