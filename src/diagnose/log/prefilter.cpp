#include "diagnose/log/prefilter.hpp"

#include <bit>
#include <cstring>

#include "diagnose/ascii.hpp"

namespace mpimedic::diagnose::logs {
namespace {

constexpr std::size_t gram_size = 4;
constexpr std::size_t step = 2;
constexpr int mark_bits = 15;  // of the index of a word of 32 marks
constexpr int bucket_bits = 14;

// Setting this bit makes letters lower case. What else it merges, the comparison tells apart.
constexpr std::uint32_t case_bits = 0x20202020;

std::uint32_t gram_at(const char* text) {
  std::uint32_t gram = 0;
  std::memcpy(&gram, text, gram_size);
  return gram | case_bits;
}

std::uint32_t hash(std::uint32_t gram, int bits) { return gram * 0x9E3779B1U >> (32 - bits); }

std::uint32_t mark_of(std::uint32_t gram) { return gram % 32; }

unsigned is_marked(const std::uint32_t* marks, std::uint32_t gram) {
  return marks[hash(gram, mark_bits)] >> mark_of(gram) & 1;
}

// Of the five bytes that hold a word's two grams.
std::size_t rarest_offset(std::string_view word) {
  constexpr std::string_view commonest_first = " 0123456789etrinoas.lcmpd/u:hgf_-bw";
  std::size_t best = 0;
  std::size_t best_rarity = 0;
  for (std::size_t offset = 0; offset + gram_size < word.size(); ++offset) {
    std::size_t rarity = 0;
    for (const char c : word.substr(offset, gram_size + 1)) {
      rarity += std::min(commonest_first.find(c), commonest_first.size());
    }
    if (rarity <= best_rarity) continue;
    best = offset;
    best_rarity = rarity;
  }
  return best;
}

}  // namespace

Prefilter::Prefilter(std::vector<std::string> words)
    : words_(std::move(words)), marks_(1U << mark_bits), buckets_(1U << bucket_bits), filed_(1) {
  for (std::size_t index = 0; index < words_.size(); ++index) {
    const std::string& word = words_[index];
    const auto offset = static_cast<int>(rarest_offset(word));
    // A short word's grams reach one byte beyond it, which may be any.
    for (const int start : {word.size() < gram_size ? -1 : offset + 1, offset}) {
      const bool inside = start >= 0 && static_cast<std::size_t>(start) + gram_size <= word.size();
      for (int any = 0x20; any < (inside ? 0x21 : 0x100); any = (any + 1) | 0x20) {
        const std::string padded = static_cast<char>(any) + word + static_cast<char>(any);
        file(gram_at(padded.data() + 1 + start), index, start);
      }
    }
  }
}

void Prefilter::file(std::uint32_t gram, std::size_t word, int offset) {
  marks_[hash(gram, mark_bits)] |= 1U << mark_of(gram);
  std::uint32_t& bucket = buckets_[hash(gram, bucket_bits)];
  filed_.push_back({gram, static_cast<std::uint32_t>(word), offset, bucket});
  bucket = static_cast<std::uint32_t>(filed_.size() - 1);
}

template <class Found>
std::size_t Prefilter::compare(std::string_view text, std::size_t from, std::size_t at, std::uint32_t gram,
                               Found stop_at) const {
  for (std::uint32_t index = buckets_[hash(gram, bucket_bits)]; index != 0; index = filed_[index].next) {
    const Filed& filed = filed_[index];
    const std::size_t start = at - static_cast<std::size_t>(filed.offset);
    if (filed.gram == gram && start >= from && start < text.size() &&
        starts_like(text.substr(start), words_[filed.word]) && stop_at(Place{filed.word, start})) {
      return start;
    }
  }
  return text.size();
}

template <class Found>
std::size_t Prefilter::scan(std::string_view text, std::size_t from, Found stop_at) const {
  constexpr std::size_t grams = 8;  // tested without a branch
  const std::uint32_t* const marks = marks_.data();
  std::size_t start = from;
  for (; start + step * grams + gram_size <= text.size(); start += step * grams) {
    const char* const data = text.data() + start;
    unsigned marked = 0;
#pragma GCC unroll 8
    for (std::size_t i = 1; i <= grams; ++i)
      marked = 2 * marked + is_marked(marks, gram_at(data + step * (grams - i)));
    for (; marked != 0; marked &= marked - 1) {
      const std::size_t at = start + step * static_cast<std::size_t>(std::countr_zero(marked));
      if (const std::size_t found = compare(text, from, at, gram_at(&text[at]), stop_at); found < text.size())
        return found;
    }
  }
  for (; start + gram_size <= text.size(); start += step) {
    const std::uint32_t gram = gram_at(&text[start]);
    if (is_marked(marks, gram) == 0) continue;
    if (const std::size_t found = compare(text, from, start, gram, stop_at); found < text.size())
      return found;
  }
  return text.size();
}

[[gnu::flatten, gnu::noinline]] std::size_t Prefilter::find(std::string_view text, std::size_t from) const {
  return scan(text, from, [](Place) { return true; });
}

[[gnu::flatten]] void Prefilter::list(std::string_view text, std::vector<Place>& places) const {
  scan(text, 0, [&places](Place place) {
    places.push_back(place);
    return false;
  });
}

}  // namespace mpimedic::diagnose::logs
