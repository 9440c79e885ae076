// Folds what ranks say as they give up or meet an MPI error.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "diagnose/job/last_words.hpp"
#include "launch/process/rank_record.hpp"
#include "record/watchdog_question.hpp"

namespace mpimedic::launch {

class LastWordsFold {
 public:
  // Of later ranks only the outline is kept: a job of any size fails in a few ways.
  static constexpr std::size_t most_in_full = 512;

  // Takes records of all events.
  void add(const RankRecord& record);

  const std::vector<diagnose::LastWords>& all() const { return all_; }
  const std::vector<diagnose::MessageEnd>& sent() const { return sent_; }
  bool has_fatal_error() const { return has_fatal_error_; }
  // For the first rank whose message may have been truncated.
  const std::optional<record::SendsQuestion>& question() const { return question_; }

 private:
  diagnose::LastWords& open_words_of(int rank);
  void add_leaving(int rank, const event::Leaving& leaving);
  void add_error(int rank, const event::MpiError& record);
  void add_detail(const RankRecord& record);

  std::vector<diagnose::LastWords> all_;
  std::map<int, std::size_t> latest_by_rank_;
  std::vector<diagnose::MessageEnd> sent_;
  std::optional<record::SendsQuestion> question_;
  bool has_fatal_error_ = false;
};

}  // namespace mpimedic::launch
