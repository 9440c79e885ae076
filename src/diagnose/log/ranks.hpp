// The ranks that lines speak of.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "diagnose/rank_set.hpp"

namespace mpimedic::diagnose::logs {

struct RankRange {
  int first = -1;  // -1 for none
  int last = -1;
};

// Takes ranks in any order at a constant cost. Leaves out those from 2^21 on.
class RankBits {
 public:
  void insert(RankRange range);
  void insert(const RankBits& other);
  bool contains(int rank) const {
    const auto index = static_cast<std::size_t>(rank);
    return index / 64 < words_.size() && (words_[index / 64] >> (index % 64) & 1) != 0;
  }
  void add_to(RankSet& set) const;

 private:
  std::vector<std::uint64_t> words_;
};

// Where the number of the rank that a message is about starts, or npos.
std::size_t rank_offset(std::string_view message);
RankRange ranks_at(std::string_view message, std::size_t offset);

}  // namespace mpimedic::diagnose::logs
