#include "launch/line/line_label.hpp"

#include <algorithm>

namespace mpimedic::launch {
namespace {

constexpr std::string_view digits = "0123456789";
constexpr std::string_view host_characters =
    "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-_";

// In a shape 9 is a digit, _ a digit or a space, A a capital and a a small letter.
constexpr std::string_view ctime_shape = "Aaa Aaa _9 99:99:99 9999";
constexpr std::string_view intel_time_shape = "9999-99-99 99:99:99";

bool fits(char shape, char byte) {
  const bool digit = byte >= '0' && byte <= '9';
  switch (shape) {
    case '9': return digit;
    case '_': return digit || byte == ' ';
    case 'A': return byte >= 'A' && byte <= 'Z';
    case 'a': return byte >= 'a' && byte <= 'z';
    default: return byte == shape;
  }
}

// Each step consumes text and returns true, or fails and notes whether more text could have helped.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : text_(text) {}

  bool literal(char byte) { return more() && step(text_[at_] == byte); }

  bool field(char letter) {
    switch (letter) {
      case 'r':
      case 'p':
      case 'g': return run_of(digits);
      case 'w': return padded_number();
      case '^': return true;
      case 'h': return run_of(host_characters);
      case 't': return time();
      case 'c': return shape(ctime_shape);
      case 'b': return bracketed_fields();
      default: return literal(letter);
    }
  }

  LabelMatch result(bool matched) const {
    if (matched) return {LabelMatch::Kind::whole, at_};
    return {ran_out_ ? LabelMatch::Kind::cut_short : LabelMatch::Kind::none};
  }

 private:
  bool more() {
    ran_out_ |= at_ == text_.size();
    return at_ < text_.size();
  }

  bool step(bool matches) {
    if (matches) ++at_;
    return matches;
  }

  bool run_of(std::string_view characters) {
    const std::size_t start = at_;
    while (more() && characters.find(text_[at_]) != std::string_view::npos) ++at_;
    return at_ > start;
  }

  bool padded_number() {
    run_of(" ");
    return run_of(digits);
  }

  bool shape(std::string_view wanted) {
    return std::all_of(wanted.begin(), wanted.end(),
                       [&](char one) { return more() && step(fits(one, text_[at_])); });
  }

  // MPICH writes the seconds since the start, and Intel the date.
  bool time() {
    const std::size_t start = at_;
    if (shape(intel_time_shape)) return true;
    at_ = start;
    return run_of("0123456789.");
  }

  bool bracketed_fields() {
    if (!literal('[')) return false;
    do {
      while (run_of(host_characters) || run_of(" ,:@")) continue;
      if (!literal(']')) return false;
    } while (literal('['));
    return true;
  }

  std::string_view text_;
  std::size_t at_ = 0;
  bool ran_out_ = false;
};

}  // namespace

std::vector<std::string> open_mpi_labels() {
  return {"%b<stderr>:", "%b<stderr>: ", "%b<stdout>: ", "%c<stderr>:", "%c%b<stderr>:"};
}

LabelMatch match_label(std::string_view pattern, std::string_view text) {
  Scanner scanner(text);
  bool matched = true;
  for (std::size_t i = 0; matched && i < pattern.size(); ++i) {
    const bool is_field = pattern[i] == '%' && i + 1 < pattern.size();
    matched = is_field ? scanner.field(pattern[++i]) : scanner.literal(pattern[i]);
  }
  return scanner.result(matched);
}

}  // namespace mpimedic::launch
