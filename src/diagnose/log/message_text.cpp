#include "diagnose/log/message_text.hpp"

#include <bit>
#include <cstring>

#include "diagnose/ascii.hpp"

namespace mpimedic::diagnose::logs {
namespace {

// The compiler turns these into the processor's vector instructions. A comparison gives 0xFF for true.
using Bytes = std::uint8_t __attribute__((vector_size(16)));
using Words = std::uint64_t __attribute__((vector_size(16)));
__extension__ using Wide = unsigned __int128;

Bytes load(const char* text) {
  Bytes bytes;
  std::memcpy(&bytes, text, sizeof bytes);
  return bytes;
}

Bytes within(Bytes bytes, std::uint8_t first, std::uint8_t last) {
  return std::bit_cast<Bytes>(bytes - first <= static_cast<std::uint8_t>(last - first));
}

Wide wide(Bytes bytes) {
  const auto words = std::bit_cast<Words>(bytes);
  return Wide{words[1]} << 64 | words[0];
}

// Copies one vector of text if it has no tab and no run of blanks. Reads the byte before it too.
bool copy_plain(const char* from, bool lower, char* to) {
  Bytes bytes = load(from);
  if (wide((within(bytes, 0, ' ') & within(load(from - 1), 0, ' ')) | within(bytes, '\t', '\t')) != 0)
    return false;
  if (lower) bytes |= within(bytes, 'A', 'Z') & 0x20;
  std::memcpy(to, &bytes, sizeof bytes);
  return true;
}

char folded(char c, bool lower) {
  if (is_blank(c)) return ' ';
  return lower ? to_lower(c) : c;
}

}  // namespace

void collapse_blanks(std::string_view text, bool lower, std::string& result) {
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
    for (std::size_t at = start; at < std::min(start + sizeof(Bytes), text.size()); ++at) {
      out[size] = folded(text[at], lower);
      size += is_blank(text[at]) && is_blank(text[at - 1]) ? 0 : 1;
    }
  }
  result.resize(size);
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

std::uint64_t shape_hash(std::string_view message) {
  constexpr Bytes places{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  constexpr std::uint64_t ones = 0x0101010101010101;
  std::uint64_t hash = message.size();
  Wide in_number = 0;
  for (std::size_t at = 0; at < message.size(); at += sizeof(Bytes)) {
    Bytes bytes = load(message.data() + at);
    if (message.size() - at < sizeof(Bytes))
      bytes &= within(places, 0, static_cast<std::uint8_t>(message.size() - at - 1));
    const Bytes digits = within(bytes, '0', '9');
    const Wide hex = wide(digits | within(bytes | 0x20, 'a', 'f') | within(bytes | 0x20, 'x', 'x'));
    // One added at a digit carries through the 0xFF of each byte that goes on with the number.
    const Wide numbers = hex & ~(hex + (wide(digits & 1) | in_number));
    in_number = numbers >> 127;
    const std::uint64_t low = (static_cast<std::uint64_t>(numbers) >> 7 & ones) * 0xFF;
    const std::uint64_t high = (static_cast<std::uint64_t>(numbers >> 64) >> 7 & ones) * 0xFF;
    const auto words = std::bit_cast<Words>(bytes);
    const Wide product =
        Wide{(words[0] | low) ^ 0xA0761D6478BD642F} * ((words[1] | high) ^ hash ^ 0xE7037ED1A0B428DB);
    hash = static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64);
  }
  return hash;
}

}  // namespace mpimedic::diagnose::logs
