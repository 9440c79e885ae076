// A regular expression of the rules. It is compiled on first use, as a log needs few of them.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace re2 {
class RE2;
}

namespace mpimedic::diagnose {

using Captures = std::map<std::string, std::string, std::less<>>;

class Pattern {
 public:
  explicit Pattern(std::string_view source);
  // The source that matches just this text.
  static std::string quoted(std::string_view text);

  // With each run of spaces as one.
  const std::string& source() const { return source_; }
  // Empty for a valid expression. An invalid one matches nothing.
  std::string error() const;
  // Whether the values of digits may decide a match.
  bool reads_digits() const;

  bool found_in(std::string_view text) const;
  bool is(std::string_view text) const;

  struct Match {
    std::size_t begin = 0;
    std::size_t end = 0;
    Captures captures;  // the named groups that took part
  };
  std::optional<Match> find(std::string_view text, std::size_t from = 0) const;

 private:
  const re2::RE2& compiled() const;

  std::string source_;
  mutable std::shared_ptr<const re2::RE2> compiled_;
};

using Patterns = std::vector<Pattern>;

bool any_found_in(const Patterns& patterns, std::string_view text);

}  // namespace mpimedic::diagnose
