#include "diagnose/rules/message_text.hpp"

#include "diagnose/ascii.hpp"

namespace mpimedic::diagnose {

std::string collapse_blanks(std::string_view text) {
  std::string result(text.size(), ' ');
  char* out = result.data();
  bool after_blank = false;
  for (const char c : text) {
    const bool blank = is_blank(c);
    *out = blank ? ' ' : c;
    out += blank && after_blank ? 0 : 1;
    after_blank = blank;
  }
  result.resize(static_cast<std::size_t>(out - result.data()));
  return result;
}

std::string folded(std::string_view text) {
  std::string result = collapse_blanks(text);
  for (char& c : result) c = to_lower(c);
  return result;
}

void find_shape(std::string_view message, std::string& shape) {
  static constexpr CharacterSet starts(is_digit);
  static constexpr CharacterSet goes_on([](char c) { return is_hex(c) || c == 'x' || c == 'X'; });
  static constexpr CharacterSet is_zeroed(is_hex);
  shape = message;
  unsigned in_number = 0;
  // Without branches, which a table of numbers would mislead at every column.
  for (char& c : shape) {
    in_number = unsigned{starts(c)} | (in_number & unsigned{goes_on(c)});
    c = (in_number & unsigned{is_zeroed(c)}) != 0 ? '0' : c;
  }
}

}  // namespace mpimedic::diagnose
