#include "diagnose/log/message_text.hpp"

#include <bit>
#include <cstring>

#include "diagnose/ascii.hpp"
#include "diagnose/log/byte_vector.hpp"

namespace mpimedic::diagnose::logs {
namespace {

__extension__ using Wide = unsigned __int128;

Wide wide(Bytes bytes) {
  const auto words = std::bit_cast<Words>(bytes);
  return Wide{words[1]} << 64 | words[0];
}

// Copies one vector of text if it has no tab and no run of blanks. Reads the byte before it too.
bool copy_plain(const char* from, bool lower, char* to) {
  Bytes bytes = load(from);
  if (any((within(bytes, 0, ' ') & within(load(from - 1), 0, ' ')) | equal(bytes, '\t'))) return false;
  if (lower) bytes |= within(bytes, 'A', 'Z') & 0x20;
  std::memcpy(to, &bytes, sizeof bytes);
  return true;
}

char folded(char c, bool lower) {
  if (is_blank(c)) return ' ';
  return lower ? to_lower(c) : c;
}

}  // namespace

[[gnu::flatten]] void collapse_blanks(std::string_view text, bool lower, std::string& result) {
  result.resize(text.size());
  if (text.empty()) return;
  char* const out = result.data();
  out[0] = folded(text[0], lower);
  std::size_t size = 1;
  for (std::size_t start = 1; start < text.size(); start += sizeof(Bytes)) {
    if (start + sizeof(Bytes) <= text.size() && copy_plain(&text[start], lower, out + size)) {
      size += sizeof(Bytes);
      continue;
    }
    // The last vector overlaps text that is already copied.
    if (const std::size_t end = size + text.size() - start;
        start + sizeof(Bytes) > text.size() && end > sizeof(Bytes) &&
        copy_plain(&text[text.size() - sizeof(Bytes)], lower, out + end - sizeof(Bytes))) {
      size = end;
      break;
    }
    for (std::size_t at = start; at < std::min(start + sizeof(Bytes), text.size()); ++at) {
      out[size] = folded(text[at], lower);
      size += is_blank(text[at]) && is_blank(text[at - 1]) ? 0 : 1;
    }
  }
  result.resize(size);
}

std::size_t place_before_collapse(std::string_view text, std::size_t at) {
  std::size_t place = 0;
  for (; at > 0 && place < text.size(); --at) {
    const bool blank = is_blank(text[place++]);
    while (blank && place < text.size() && is_blank(text[place])) ++place;
  }
  return place;
}

SearchedText::SearchedText(std::string_view text) : text_(text) {
  for (std::size_t at = 0; at + 3 <= text.size(); ++at) triples_[hash(&text[at])] = true;
}

std::string shape_of(std::string_view message) {
  std::string shape(message);
  bool in_number = false;
  for (char& c : shape) {
    in_number = is_digit(c) || (in_number && (is_hex(c) || to_lower(c) == 'x'));
    if (in_number) c = '0';
  }
  return shape;
}

[[gnu::flatten]] std::uint64_t shape_hash(std::string_view message) {
  std::uint64_t hash = message.size();
  Wide in_number = 0;
  const auto add = [&](Bytes bytes) {
    const Bytes digits = within(bytes, '0', '9');
    const Wide hex = wide(digits | within(bytes | 0x20, 'a', 'f') | equal(bytes | 0x20, 'x'));
    // One added at a digit carries through the 0xFF of each byte that goes on with the number.
    const Wide numbers = hex & ~(hex + (wide(digits & 1) | in_number));
    in_number = numbers >> 127;
    const Wide masked = wide(bytes | digits) | numbers;
    const Wide product = Wide{static_cast<std::uint64_t>(masked) ^ 0xA0761D6478BD642F} *
                         (static_cast<std::uint64_t>(masked >> 64) ^ hash ^ 0xE7037ED1A0B428DB);
    hash = static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64);
  };
  for (; message.size() > sizeof(Bytes); message.remove_prefix(sizeof(Bytes))) add(load(message.data()));
  add(load(message.data()) & first_places(message.size()));
  return hash;
}

}  // namespace mpimedic::diagnose::logs
