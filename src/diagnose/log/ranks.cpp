#include "diagnose/log/ranks.hpp"

#include <algorithm>
#include <array>

#include "diagnose/ascii.hpp"

namespace mpimedic::diagnose::logs {
namespace {

constexpr int rank_limit = 1 << 21;

// MPICH's "Abort(1) on node 3" gives the world rank; the "rank 0 in comm" after it may not.
constexpr std::array<std::string_view, 9> leads{") on node ", "mpi_rank_",  "rank ",
                                                "rank=",      "rank: ",     ": task ",
                                                ": tasks ",   "- process ", "mpi-process "};
constexpr std::array<std::string_view, 8> other_ranks{"to ",      "from ",  "peer ",  "remote ",
                                                      "invalid ", "local ", "local_", "with "};

std::size_t find_before_digit(std::string_view text, std::string_view lead) {
  for (std::size_t at = text.find(lead); at != std::string_view::npos; at = text.find(lead, at + 1)) {
    if (at + lead.size() < text.size() && is_digit(text[at + lead.size()])) return at;
  }
  return std::string_view::npos;
}

}  // namespace

void RankBits::insert(RankRange range) {
  if (range.first < 0 || range.last >= rank_limit) return;
  const auto last = static_cast<std::size_t>(range.last);
  if (words_.size() <= last / 64) words_.resize(last / 64 + 1);
  for (auto rank = static_cast<std::size_t>(range.first); rank <= last;) {
    const bool whole_word = rank % 64 == 0 && rank + 63 <= last;
    words_[rank / 64] |= whole_word ? ~std::uint64_t{0} : std::uint64_t{1} << (rank % 64);
    rank += whole_word ? 64 : 1;
  }
}

void RankBits::insert(const RankBits& other) {
  words_.resize(std::max(words_.size(), other.words_.size()));
  for (std::size_t index = 0; index < other.words_.size(); ++index) words_[index] |= other.words_[index];
}

void RankBits::add_to(RankSet& set) const {
  for (int rank = 0; rank < static_cast<int>(words_.size() * 64); ++rank) {
    if (contains(rank)) set.insert(rank);
  }
}

std::size_t rank_offset(std::string_view message) {
  const std::string lower = lower_case(message);
  for (const std::string_view lead : leads) {
    const std::size_t at = find_before_digit(lower, lead);
    if (at == std::string_view::npos) continue;
    const std::string_view before = std::string_view(lower).substr(0, at);
    if (std::ranges::none_of(other_ranks,
                             [before](std::string_view word) { return before.ends_with(word); })) {
      return at + lead.size();
    }
  }
  return std::string_view::npos;
}

RankRange ranks_at(std::string_view message, std::size_t offset) {
  if (offset >= message.size()) return {};
  message.remove_prefix(offset);
  const int first = take_number(message).value_or(-1);
  const int last = take(message, "-") ? take_number(message).value_or(first) : first;
  return {first, std::max(first, last)};
}

}  // namespace mpimedic::diagnose::logs
