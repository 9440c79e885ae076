#include "diagnose/log/json_text.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>
#include <vector>

#include "diagnose/ascii.hpp"

namespace mpimedic::diagnose::logs {
namespace {

constexpr std::size_t longest_json_line = 32 << 20, longest_lead = 200;

// Nothing while the line is too short to tell.
std::optional<bool> starts_like_json(std::string_view line) {
  const std::size_t first = line.substr(0, longest_lead).find_first_not_of("\xef\xbb\xbf \t[{");
  if (first == npos) return line.size() < longest_lead ? std::nullopt : std::optional(false);
  return line[first] == '"';
}

// With their quotes. A document may be spread over lines, so one line need not be valid by itself.
std::vector<std::string_view> values_in(std::string_view line) {
  std::vector<std::string_view> values;
  for (std::size_t start = 0; (start = line.find('"', start)) != npos;) {
    std::size_t end = start + 1;
    while (end < line.size() && line[end] != '"') end += line[end] == '\\' ? 2 : 1;
    if (end++ >= line.size()) break;
    const std::size_t next = line.find_first_not_of(" \t", end);
    if (next == npos || line[next] != ':') values.push_back(line.substr(start, end - start));
    start = end;
  }
  return values;
}

// Those that hold lines, or else in a record the one that is most like a sentence.
std::vector<std::string_view> messages_in(std::string_view line) {
  const std::vector<std::string_view> values = values_in(line);
  std::vector<std::string_view> messages;
  std::ranges::copy_if(values, std::back_inserter(messages),
                       [](std::string_view value) { return holds(value, "\\n"); });
  const bool is_record =
      holds(line.substr(0, line.find('"')), "{") && holds(line.substr(line.rfind('"')), "}");
  if (!messages.empty() || values.empty() || !is_record) return messages;
  const auto is_time = [](std::string_view value) {
    return value.size() > 12 && is_digit(value[1]) && value[5] == '-';
  };
  return {*std::ranges::max_element(values, {}, [&](std::string_view value) {
    return std::tuple(!is_time(value), std::ranges::count(value, ' '), value.size());
  })};
}

// Empty if it holds none.
std::string text_in(std::string_view line) {
  std::string text;
  for (const std::string_view message : messages_in(line)) {
    const nlohmann::json decoded = nlohmann::json::parse(message, nullptr, false);
    if (!decoded.is_string()) return {};
    text += decoded.get_ref<const std::string&>();
    if (!text.ends_with('\n') || message.size() == 2) text += '\n';
  }
  return text;
}

}  // namespace

void JsonText::feed(std::string_view bytes, const Receiver& receive) {
  // The bytes before `at` are plain, and go on together.
  for (std::size_t at = 0; at < bytes.size();) {
    const std::size_t end = std::min(bytes.find('\n', at), bytes.size() - 1) + 1;
    const std::string_view piece = bytes.substr(at, end - at);
    if (held_.empty() && (is_in_plain_line_ || starts_like_json(piece) == false)) {
      is_in_plain_line_ = !piece.ends_with('\n');
      at = end;
      continue;
    }
    receive(bytes.substr(0, at));
    bytes.remove_prefix(end);
    at = 0;
    held_ += piece;
    if (held_.size() > longest_json_line || starts_like_json(held_) == false) {
      is_in_plain_line_ = !piece.ends_with('\n');
      receive(held_);
      held_ = {};
    } else if (piece.ends_with('\n')) {
      release(receive);
    }
  }
  receive(bytes);
}

void JsonText::end_input(const Receiver& receive) {
  release(receive);
  is_in_plain_line_ = false;
}

void JsonText::release(const Receiver& receive) {
  const std::string text = starts_like_json(held_) == true ? text_in(held_) : "";
  receive(text.empty() ? held_ : text);
  held_.clear();
}

}  // namespace mpimedic::diagnose::logs
