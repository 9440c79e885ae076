// PTX text as words and punctuation, without comments.
#pragma once

#include <string>
#include <string_view>

namespace sim::ptx {

// Text that is not PTX, or not in the subset.
struct Rejection {
  int line;
  std::string reason;
};

inline std::string in_quotes(std::string_view token) {
  return token.empty() ? "the end of the text" : std::string("'").append(token).append("'");
}

class Tokens {
 public:
  explicit Tokens(std::string_view text) : rest_(text) { take(); }

  // Empty at the end of the text.
  std::string_view peek() const { return next_; }
  std::string_view take();
  bool take_if(std::string_view token);
  void expect(std::string_view token);

  // Blames the line of the token taken last.
  [[noreturn]] void reject(std::string reason) const { throw Rejection{taken_line_, std::move(reason)}; }
  int line() const { return taken_line_; }

 private:
  void skip_blanks_and_comments();

  std::string_view rest_;
  std::string_view next_;
  int next_line_ = 1;
  int taken_line_ = 1;
};

}  // namespace sim::ptx
