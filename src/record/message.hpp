// What the scout and the probe tell `check`: one line, "KIND KEY=VALUE ...". Keys may repeat. Values are any
// bytes, and are written as record/escape.hpp has it.
#pragma once

#include <charconv>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "record/escape.hpp"
#include "record/text.hpp"

namespace mpimedic::record {

class Message {
 public:
  explicit Message(std::string_view kind = {}) : kind_(kind) {}

  // The kind comes first.
  static Message of_words(const std::vector<std::string>& words) {
    Message message(words.empty() ? std::string_view() : words.front());
    for (std::size_t at = 1; at < words.size(); ++at) {
      const auto [key, value] = assignment_in(words[at]);
      message.add(key, unescaped(value));
    }
    return message;
  }

  static Message parse(std::string_view line) {
    const std::vector<std::string_view> words = split(line, " ");
    return of_words({words.begin(), words.end()});
  }

  std::vector<std::string> words() const {
    std::vector<std::string> words{kind_};
    for (const auto& [key, value] : fields_) words.push_back(key + '=' + escaped(value));
    return words;
  }

  std::string line() const {
    std::string line;
    for (const std::string& word : words()) line += word + ' ';
    line.pop_back();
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
