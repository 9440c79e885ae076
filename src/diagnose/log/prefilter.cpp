#include "diagnose/log/prefilter.hpp"

#include <bit>
#include <cstring>

#include "diagnose/ascii.hpp"

namespace mpimedic::diagnose::logs {
namespace {

constexpr std::size_t gram_size = 4;
constexpr int mark_bits = 18;
constexpr int bucket_bits = 14;

// Setting this bit makes letters lower case. What else it merges, the comparison tells apart.
constexpr std::uint32_t case_bits = 0x20202020;

std::uint32_t gram_at(const char* text) {
  std::uint32_t gram = 0;
  std::memcpy(&gram, text, gram_size);
  return gram | case_bits;
}

std::uint32_t hash(std::uint32_t gram, int bits) { return gram * 0x9E3779B1U >> (32 - bits); }

std::size_t rarest_offset(std::string_view word) {
  constexpr std::string_view commonest_first = " 0123456789etrinoas.lcmpd/u:hgf_-bw";
  std::size_t best = 0;
  std::size_t best_rarity = 0;
  for (std::size_t offset = 0; offset + gram_size <= word.size(); ++offset) {
    std::size_t rarity = 0;
    for (const char c : word.substr(offset, gram_size)) {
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
    if (word.size() >= gram_size) {
      const std::size_t offset = rarest_offset(word);
      file(gram_at(&word[offset]), index, offset);
      continue;
    }
    for (int next = 0; next < 256; ++next) {
      if ((next & 0x20) != 0) file(gram_at((word + static_cast<char>(next)).data()), index, 0);
    }
  }
}

void Prefilter::file(std::uint32_t gram, std::size_t word, std::size_t offset) {
  marks_[hash(gram, mark_bits)] = 1;
  std::uint32_t& bucket = buckets_[hash(gram, bucket_bits)];
  filed_.push_back({gram, static_cast<std::uint32_t>(word), static_cast<std::uint32_t>(offset), bucket});
  bucket = static_cast<std::uint32_t>(filed_.size() - 1);
}

template <class Found>
std::size_t Prefilter::scan(std::string_view text, std::size_t from, Found stop_at) const {
  constexpr std::size_t stride = 8;
  const std::uint8_t* const marks = marks_.data();
  for (std::size_t start = from; start + gram_size <= text.size(); start += stride) {
    const char* const data = text.data() + start;
    unsigned marked = 0;
    if (start + stride + gram_size <= text.size()) {
#pragma GCC unroll 8
      for (std::size_t i = 1; i <= stride; ++i)
        marked = 2 * marked + marks[hash(gram_at(data + stride - i), mark_bits)];
    } else {
      marked = (2U << (text.size() - gram_size - start)) - 1;
    }
    for (; marked != 0; marked &= marked - 1) {
      const std::size_t at = start + static_cast<std::size_t>(std::countr_zero(marked));
      const std::uint32_t gram = gram_at(&text[at]);
      for (std::uint32_t index = buckets_[hash(gram, bucket_bits)]; index != 0; index = filed_[index].next) {
        const Filed& filed = filed_[index];
        if (filed.gram == gram && at >= from + filed.offset &&
            starts_like(text.substr(at - filed.offset), words_[filed.word]) &&
            stop_at(Place{filed.word, at - filed.offset})) {
          return at;
        }
      }
    }
  }
  return text.size();
}

std::size_t Prefilter::find(std::string_view text, std::size_t from) const {
  return scan(text, from, [](Place) { return true; });
}

void Prefilter::list(std::string_view text, std::vector<Place>& places) const {
  scan(text, 0, [&places](Place place) {
    places.push_back(place);
    return false;
  });
}

}  // namespace mpimedic::diagnose::logs
