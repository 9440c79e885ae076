#include "tokens.hpp"

#include <algorithm>
#include <cctype>

namespace sim::ptx {
namespace {

bool in_word(unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '%' || c == '$'; }

}  // namespace

std::string_view Tokens::take() {
  const std::string_view taken = next_;
  taken_line_ = next_line_;
  skip_blanks_and_comments();
  const std::size_t word = std::ranges::find_if_not(rest_, in_word) - rest_.begin();
  next_ = rest_.substr(0, std::max<std::size_t>(word, 1));
  rest_.remove_prefix(next_.size());
  return taken;
}

bool Tokens::take_if(std::string_view token) {
  if (next_ != token) return false;
  take();
  return true;
}

void Tokens::expect(std::string_view token) {
  const std::string_view found = take();
  if (found != token) reject("expected " + in_quotes(token) + ", found " + in_quotes(found));
}

void Tokens::skip_blanks_and_comments() {
  while (!rest_.empty()) {
    std::size_t length = 1;
    if (rest_.starts_with("//")) {
      length = std::min(rest_.find('\n'), rest_.size());
    } else if (rest_.starts_with("/*")) {
      const std::size_t end = rest_.find("*/", 2);
      if (end == std::string_view::npos) throw Rejection{next_line_, "a comment does not end"};
      length = end + 2;
    } else if (std::isspace(static_cast<unsigned char>(rest_.front())) == 0) {
      return;
    }
    next_line_ += static_cast<int>(std::ranges::count(rest_.substr(0, length), '\n'));
    rest_.remove_prefix(length);
  }
}

}  // namespace sim::ptx
