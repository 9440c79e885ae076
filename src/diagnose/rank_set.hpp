// A set of ranks, kept as ranges so that a whole job costs one entry.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

namespace mpimedic::diagnose {

class RankSet {
 public:
  // All ranks of a job of that size.
  static RankSet below(int size);

  // Of the text of `ranges`. What is malformed or out of order is left out.
  static RankSet from_ranges(std::string_view text);

  // A negative rank is an unknown one, and is left out.
  void insert(int rank);
  void erase(int rank);

  bool contains(int rank) const;
  std::vector<int> members() const;
  bool empty() const { return last_by_first_.empty(); }
  std::size_t size() const { return size_; }

  // "0-3,7", complete, for programs.
  std::string ranges() const;
  // "rank 7" or "ranks 0-3,7", cut short where it would not fit a line. Empty for the empty set.
  std::string phrase() const;

 private:
  std::map<int, int> last_by_first_;
  std::size_t size_ = 0;
};

}  // namespace mpimedic::diagnose
