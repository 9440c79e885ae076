// Folds the records of crashes, aborts and endings.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "diagnose/job/job_facts.hpp"
#include "launch/process/rank_record.hpp"
#include "launch/watch/last_words_fold.hpp"
#include "launch/watch/stack_records.hpp"

namespace mpimedic::launch {

class DeathFold {
 public:
  static constexpr std::size_t most_kinds_of_crash = 16;

  // Takes records of all events.
  void add(const RankRecord& record);

  diagnose::Deaths deaths() const;
  // Whether any rank has crashed or aborted.
  bool any() const {
    return !deaths_.crashes.empty() || deaths_.first_abort || last_words_.has_fatal_error();
  }
  const LastWordsFold& last_words() const { return last_words_; }
  // The first that arrived, or null.
  const diagnose::Crash* any_crash() const {
    return deaths_.crashes.empty() ? nullptr : &deaths_.crashes.front();
  }

 private:
  // A fault that went to the program's own handler.
  struct Handled {
    diagnose::Crash crash;
    std::uint64_t since = 0;  // the end of the post-mortem, which may take long
  };

  void add_crash(int rank, const event::Crash& record);
  void add_abort(int rank, const event::Abort& abort);

  diagnose::Deaths deaths_;
  LastWordsFold last_words_;
  FrameFold frames_;
  std::map<int, std::vector<diagnose::Evidence>> evidence_by_rank_;
  std::map<int, Handled> handled_by_rank_;
};

}  // namespace mpimedic::launch
