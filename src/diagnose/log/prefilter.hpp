// Finds any of thousands of words in a block of text, at a cost that hardly depends on their number.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace mpimedic::diagnose::logs {

// Each word is filed under the hashes of two grams of four rare bytes, one byte apart. The scan tests one
// mark for every second position of the text, and compares words only where it is set.
class Prefilter {
 public:
  // Words are in lower case and have three bytes or more. The text may be in any case.
  explicit Prefilter(std::vector<std::string> words);

  // Where a word starts, in the first line from `from` on that has one; or the size of the text. The text
  // ends with a newline.
  std::size_t find(std::string_view text, std::size_t from) const;

  struct Place {
    std::size_t word;
    std::size_t at;
  };
  void list(std::string_view text, std::vector<Place>& places) const;

 private:
  struct Filed {
    std::uint32_t gram;
    std::uint32_t word;
    int offset;          // of the gram in the word
    std::uint32_t next;  // in the same bucket
  };

  void file(std::uint32_t gram, std::size_t word, int offset);
  template <class Found>
  std::size_t compare(std::string_view text, std::size_t from, std::size_t at, std::uint32_t gram,
                      Found stop_at) const;
  template <class Found>
  std::size_t scan(std::string_view text, std::size_t from, Found stop_at) const;

  std::vector<std::string> words_;
  std::vector<std::uint32_t> marks_;
  std::vector<std::uint32_t> buckets_;
  std::vector<Filed> filed_;
};

}  // namespace mpimedic::diagnose::logs
