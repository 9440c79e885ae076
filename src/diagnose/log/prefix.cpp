#include "diagnose/log/prefix.hpp"

#include <algorithm>

#include "diagnose/ascii.hpp"

namespace mpimedic::diagnose::logs {
namespace {

constexpr std::size_t longest_prefix = 100;
constexpr int most_prefixes = 16;

constexpr CharacterSet in_host([](char c) { return is_word(c) || c == '-' || c == '.'; });
constexpr CharacterSet in_time([](char c) {
  return (c >= '+' && c <= ':') || to_lower(c) == 't' || to_lower(c) == 'z';
});
constexpr CharacterSet in_date_and_time([](char c) { return in_time(c) || c == ' '; });

// Removes a date, a time or both: "2024-05-01T12:00:00.5Z", "12:00:00", "2024/05/01".
bool take_time(std::string_view& text) {
  const auto separates = [text](std::size_t at) {
    return text[at] == ':' || text[at] == '-' || text[at] == '/';
  };
  if (text.size() < 8 || !is_digit(text[0]) || !is_digit(text[1]) || !(separates(2) || separates(4)))
    return false;
  std::string_view rest = text;
  const std::string_view time = take_while(rest, in_time);
  const auto is_dash = [](char c) { return c == '-' || c == '/'; };
  if (time.size() < 8 || (time.find(':') == time.rfind(':') && std::ranges::count_if(time, is_dash) != 2))
    return false;
  if (!rest.empty() && is_word(rest.front())) return false;
  text = rest;
  return true;
}

// "1668693503.473099", "2024-05-01 12:00:00", "Wed Feb 22 23:01:58 2023"
bool is_time(std::string_view text) {
  if (text.size() > 8 && is_letter(text[0]) && text[3] == ' ') text.remove_prefix(4);
  if (text.size() > 8 && is_letter(text[0]) && text[3] == ' ') text.remove_prefix(4);
  const std::string_view time = take_while(text, in_date_and_time);
  return text.empty() && time.size() >= 5 && (holds(time, ".") || holds(time, ":"));
}

// A frame as glibc prints it, whose number looks like a rank's label.
bool is_frame(std::string_view text) {
  return text.ends_with(']') && holds(text, "[0x") && !text.starts_with('[');
}

class Stripper {
 public:
  explicit Stripper(std::string_view line) : rest_(trimmed(line)) {}

  Prefixed strip() {
    for (int count = 0; count < most_prefixes && !rest_.empty() && take_prefix(); ++count) skip_blanks(rest_);
    result_.message = rest_;
    return result_;
  }

 private:
  bool take_prefix() {
    switch (rest_.front()) {
      case '[': return take_bracket();
      case '>': return take(rest_, ">");
      case '<': return take(rest_, "<stderr>:") || take(rest_, "<stdout>:") || take(rest_, "<stddiag>:");
      case '`': return take(rest_, "```");
      case '=': return take_valgrind();
      case '|': return take(rest_, "| ");
      case 'E': return take(rest_, "E   ") || take_column();  // an assertion's text, among other lines
      default:
        return (is_digit(rest_.front()) && take_numeric()) || take_host() || take_syslog() || take_column();
    }
  }

  bool take_valgrind() {
    std::string_view rest = rest_;
    const std::optional<int> pid = take(rest, "==") ? take_number(rest) : std::nullopt;
    if (!pid || !take(rest, "==")) return false;
    rest_ = rest;
    return true;
  }

  bool take_numeric() {
    std::string_view rest = rest_;
    const std::optional<int> number = take_number(rest);
    if (number && (rest == ":" || rest.starts_with(": ") || rest.starts_with(":\t"))) {
      rest_ = trimmed(rest.substr(1));
      set_label(*number, true);
      return true;
    }
    if (take_time(rest_)) return true;
    // A line number, from `cat -n` or a web page.
    const bool tab = rest.starts_with('\t');
    const bool blank = tab || rest.starts_with(' ');
    skip_blanks(rest);
    if (!number || !blank || (!tab && rest.find_first_of("[#=*") != 0)) return false;
    rest_ = rest;
    return true;
  }

  // pdsh's "node01: ", or "node01 3: " from PALS. Programs and error codes seldom have names like these.
  bool take_host() {
    if (result_.process != 0 || rest_.front() < 'a' || rest_.front() > 'z') return false;
    std::string_view rest = rest_;
    const std::string_view name =
        take_while(rest, [](char c) { return is_letter(c) || is_digit(c) || c == '-'; });
    if (std::ranges::count_if(name, is_digit) < 2) return false;
    take_while(rest, in_host);
    const std::optional<int> rank = take(rest, " ") ? take_number(rest) : std::nullopt;
    if (!take(rest, ":") || (!rest.empty() && !is_blank(rest.front()))) return false;
    rest_ = rest;
    if (rank) set_label(*rank, false);
    return true;
  }

  // syslog's "Feb 22 23:01:58", perhaps with "host program[12]:"
  bool take_syslog() {
    constexpr std::size_t size = 15;
    if (rest_.size() < size || rest_[9] != ':' || rest_[12] != ':' || !is_time(rest_.substr(0, size)))
      return false;
    rest_.remove_prefix(size);
    const std::size_t end = rest_.substr(0, longest_prefix).find("]: ");
    if (end != npos && std::ranges::count(rest_.substr(0, end), ' ') == 2 && is_digit(rest_[end - 1]))
      rest_.remove_prefix(end + 2);
    return true;
  }

  // "web_1  | ", "JOB<tab>STEP<tab>TIME " or "Wed Feb 22 23:01:58 2023[1,0]<stderr>:"
  bool take_column() {
    if (result_.process != 0) return false;
    const std::string_view head = rest_.substr(0, longest_prefix);
    if (const std::size_t bar = head.find('|');
        bar != npos && bar > 1 && head[bar - 1] == ' ' && !holds(trimmed(head.substr(0, bar)), " ")) {
      rest_.remove_prefix(bar + 1);
      return true;
    }
    for (std::size_t tab = head.find('\t'); tab != npos; tab = head.find('\t', tab + 1)) {
      std::string_view rest = rest_.substr(tab + 1);
      if (!take_time(rest)) continue;
      rest_ = rest;
      return true;
    }
    constexpr std::size_t ctime_size = 24;
    if (head.size() <= ctime_size || head[13] != ':' || !is_time(head.substr(0, ctime_size))) return false;
    rest_.remove_prefix(ctime_size);
    return true;
  }

  bool take_bracket() {
    const std::size_t close = rest_.substr(0, longest_prefix).find(']');
    if (close == npos) return false;
    const std::string_view inside = trimmed(rest_.substr(1, close - 1));
    const std::string_view before = rest_;
    rest_.remove_prefix(close + 1);
    const bool tag = rest_.starts_with('<') || rest_.starts_with('[');
    skip_blanks(rest_);
    if (read_label(inside) || (tag && read_tag(inside)) || read_process(inside) || is_time(inside)) {
      if (rest_.starts_with(':')) rest_.remove_prefix(1);
      return true;
    }
    rest_ = before;
    return false;
  }

  // "3" or "rank3". After a process id, a bare number is that of a frame, unless another process cut in.
  bool read_label(std::string_view inside) {
    const bool named = take(inside, "rank");
    if (named) take_while(inside, [](char c) { return c == ' ' || c == '=' || c == ':'; });
    const std::optional<int> number = take_number(inside);
    if (!number || !inside.empty()) return false;
    if (!named && result_.process != 0) return rest_.starts_with('[') && !rest_.starts_with("[0x");
    set_label(*number, false);
    return true;
  }

  void set_label(int number, bool bare) {
    if (is_frame(rest_)) return;
    result_.rank = number;
    result_.bare_label = bare;
  }

  // "1,0" or "prterun-host-12@1,0"
  bool read_tag(std::string_view inside) {
    const std::size_t comma = inside.rfind(',');
    if (comma == npos || comma == 0 || inside.starts_with('[') || holds(inside, ":")) return false;
    inside.remove_prefix(comma + 1);
    const std::optional<int> rank = take_number(inside);
    if (!rank || !inside.empty()) return false;
    result_.rank = *rank;
    result_.bare_label = false;
    return true;
  }

  // "host:123", or UCX's "host:123  :0:124"
  bool read_process(std::string_view inside) {
    std::uint64_t hash = 0;
    const std::string_view host = take_while(inside, [&hash](char c) {
      if (!in_host(c)) return false;
      hash = hash * 33 + static_cast<unsigned char>(c);
      return true;
    });
    const std::optional<int> pid = take(inside, ":") ? take_number(inside) : std::nullopt;
    take_while(inside, [](char c) { return is_digit(c) || c == ':' || c == ' ' || c == 'a' || c == 'A'; });
    if (!pid || !inside.empty() || host.empty() || (host.size() <= 2 && is_digit(host.front()))) return false;
    result_.process = hash << 24 | static_cast<std::uint64_t>(*pid) << 1 | 1;
    return true;
  }

  std::string_view rest_;
  Prefixed result_;
};

}  // namespace

Prefixed strip_prefixes(std::string_view line) { return Stripper(line).strip(); }

}  // namespace mpimedic::diagnose::logs
