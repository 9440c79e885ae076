#include "diagnose/printable.hpp"

#include <utf8.h>

namespace mpimedic::diagnose {
namespace {

constexpr char32_t replacement = 0xFFFD;

char32_t safe(char32_t code) {
  if (code == '\t' || code == '\n') return ' ';
  const bool is_unsafe = code < 0x20 || (code >= 0x7F && code < 0xA0) || (code >= 0x2028 && code <= 0x202E) ||
                         (code >= 0x2066 && code <= 0x2069) || code == 0xFFFE || code == 0xFFFF;
  return is_unsafe ? replacement : code;
}

}  // namespace

std::string printable(std::string_view text, std::size_t longest) {
  std::string result;
  for (const char32_t code : utf8::utf8to32(utf8::replace_invalid(text))) {
    const std::size_t before = result.size();
    utf8::append(safe(code), result);
    if (result.size() > longest) return result.substr(0, before) + "...";
  }
  return result;
}

}  // namespace mpimedic::diagnose
