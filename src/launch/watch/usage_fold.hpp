// Folds what the ranks of one launch say of their set-up and of what they have used.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "diagnose/usage/usage_facts.hpp"
#include "launch/process/rank_record.hpp"

namespace mpimedic::launch {

struct RankSetup {
  using Values = std::map<std::string, std::string, std::less<>>;

  // Rank 0's. No limits if it has not told.
  Values variables, limits;
  std::map<std::string, diagnose::RankSet> ranks_by_cpus;
  std::set<std::string, std::less<>> hosts;

  // As record/limits.hpp writes them.
  void set_limits(const std::vector<std::string>& assignments);
};

class UsageFold {
 public:
  void add(const RankRecord& record);

  const diagnose::UsageFacts& facts() const { return facts_; }
  const RankSetup& setup() const { return setup_; }

 private:
  void add_setup(const RankRecord& record);

  diagnose::UsageFacts facts_;
  RankSetup setup_;
};

}  // namespace mpimedic::launch
