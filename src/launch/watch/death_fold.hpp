// Folds the records of crashes, aborts and endings.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "diagnose/job/job_facts.hpp"
#include "launch/process/rank_record.hpp"

namespace mpimedic::launch {

class DeathFold {
 public:
  static constexpr std::size_t most_kinds_of_crash = 16;

  // Takes records of all events.
  void add(const RankRecord& record);

  diagnose::Deaths deaths() const;
  // The first that arrived, or null.
  const diagnose::Crash* any_crash() const {
    return deaths_.crashes.empty() ? nullptr : &deaths_.crashes.front();
  }

 private:
  void add_crash(const RankRecord& record);
  void add_abort(const RankRecord& record);

  diagnose::Deaths deaths_;
  std::map<int, std::vector<diagnose::Evidence>> evidence_by_rank_;
  std::map<int, diagnose::Crash> handled_by_rank_;  // faults that went to the program's own handler
};

}  // namespace mpimedic::launch
