#include "diagnose/rank_set.hpp"

#include <fmt/core.h>

#include <climits>
#include <iterator>

#include "record/ranges.hpp"

namespace mpimedic::diagnose {

RankSet RankSet::below(int size) {
  RankSet all;
  if (size <= 0) return all;
  all.last_by_first_[0] = size - 1;
  all.size_ = static_cast<std::size_t>(size);
  return all;
}

RankSet RankSet::from_ranges(std::string_view text) {
  RankSet ranks;
  int lowest = 0;
  record::for_each_range(text, [&](int first, int last) {
    if (first < lowest || last > INT_MAX - 2) return;
    ranks.last_by_first_[first] = last;
    ranks.size_ += last - first + 1;
    lowest = last + 2;
  });
  return ranks;
}

void RankSet::insert(int rank) {
  if (rank < 0) return;
  const auto above = last_by_first_.upper_bound(rank);
  const auto below = above == last_by_first_.begin() ? last_by_first_.end() : std::prev(above);
  const bool has_below = below != last_by_first_.end();
  if (has_below && below->second >= rank) return;

  ++size_;
  int last = rank;
  if (above != last_by_first_.end() && above->first - 1 == rank) {
    last = above->second;
    last_by_first_.erase(above);
  }
  last_by_first_[has_below && below->second == rank - 1 ? below->first : rank] = last;
}

void RankSet::erase(int rank) {
  if (!contains(rank)) return;
  const auto range = std::prev(last_by_first_.upper_bound(rank));
  if (range->second > rank) last_by_first_[rank + 1] = range->second;
  range->second = rank - 1;
  if (range->first == rank) last_by_first_.erase(range);
  --size_;
}

bool RankSet::contains(int rank) const {
  const auto above = last_by_first_.upper_bound(rank);
  return above != last_by_first_.begin() && std::prev(above)->second >= rank;
}

std::vector<int> RankSet::members() const {
  std::vector<int> ranks;
  for (const auto& [first, last] : last_by_first_) {
    for (long rank = first; rank <= last; ++rank) ranks.push_back(static_cast<int>(rank));
  }
  return ranks;
}

std::string RankSet::ranges() const {
  std::string text;
  for (const auto& [first, last] : last_by_first_) {
    if (!text.empty()) text += ',';
    text += first == last ? std::to_string(first) : fmt::format("{}-{}", first, last);
  }
  return text;
}

std::string RankSet::phrase() const {
  if (empty()) return {};
  constexpr std::size_t longest = 48;
  const std::string text = ranges();
  if (text.size() <= longest) return (size_ == 1 ? "rank " : "ranks ") + text;
  return fmt::format("ranks {},... ({} in all)", text.substr(0, text.rfind(',', longest)), size_);
}

}  // namespace mpimedic::diagnose
