// What the scout and the probe tell `check`: one line, "KIND KEY=VALUE ...". Keys may repeat. Values are any
// bytes, and are written with % escapes, so that no launcher or shell gives them a meaning.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace mpimedic::record {

inline std::string escaped(std::string_view bytes) {
  constexpr std::string_view plain = "-_./,+=:";
  constexpr std::string_view digits = "0123456789abcdef";
  std::string text;
  for (const char byte : bytes) {
    const auto code = static_cast<unsigned char>(byte);
    const bool letter = (code | 0x20) >= 'a' && (code | 0x20) <= 'z';
    if (letter || (code >= '0' && code <= '9') || plain.find(byte) != std::string_view::npos) {
      text += byte;
    } else {
      text += {'%', digits[code >> 4], digits[code & 15]};
    }
  }
  return text;
}

inline std::string unescaped(std::string_view text) {
  std::string bytes;
  for (std::size_t at = 0; at < text.size(); ++at) {
    unsigned char code = text[at];
    if (code == '%' && at + 2 < text.size()) {
      std::from_chars(&text[at + 1], &text[at + 1] + 2, code, 16);
      at += 2;
    }
    bytes += static_cast<char>(code);
  }
  return bytes;
}

class Message {
 public:
  explicit Message(std::string_view kind = {}) : kind_(kind) {}

  // The kind comes first.
  static Message of_words(const std::vector<std::string>& words) {
    Message message(words.empty() ? std::string_view() : words.front());
    for (std::size_t at = 1; at < words.size(); ++at) {
      const std::string_view word = words[at];
      const std::size_t sign = std::min(word.find('='), word.size());
      message.add(word.substr(0, sign), unescaped(word.substr(std::min(sign + 1, word.size()))));
    }
    return message;
  }

  static Message parse(std::string_view line) {
    std::vector<std::string> words;
    for (std::size_t start = 0; start < line.size(); start += words.back().size() + 1) {
      words.emplace_back(line.substr(start, line.find(' ', start) - start));
    }
    return of_words(words);
  }

  std::vector<std::string> words() const {
    std::vector<std::string> words{kind_};
    for (const auto& [key, value] : fields_) words.push_back(key + '=' + escaped(value));
    return words;
  }

  std::string line() const {
    std::string line;
    for (const std::string& word : words()) line += (line.empty() ? "" : " ") + word;
    return line;
  }

  Message& add(std::string_view key, std::string_view value) {
    fields_.emplace_back(key, value);
    return *this;
  }
  Message& add(std::string_view key, std::int64_t value) { return add(key, std::to_string(value)); }

  const std::string& kind() const { return kind_; }
  const std::vector<std::pair<std::string, std::string>>& fields() const { return fields_; }

  std::vector<std::string> all(std::string_view key) const {
    std::vector<std::string> values;
    for (const auto& [name, value] : fields_) {
      if (name == key) values.push_back(value);
    }
    return values;
  }

  // The last value; empty or `otherwise` where there is none.
  std::string text(std::string_view key) const {
    const std::vector<std::string> values = all(key);
    return values.empty() ? "" : values.back();
  }
  std::int64_t number(std::string_view key, std::int64_t otherwise = 0) const {
    const std::string value = text(key);
    std::from_chars(value.data(), value.data() + value.size(), otherwise);
    return otherwise;
  }

 private:
  std::string kind_;
  std::vector<std::pair<std::string, std::string>> fields_;
};

}  // namespace mpimedic::record
