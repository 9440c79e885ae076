// Folds the records of all ranks into the facts of one job.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "diagnose/job/job_facts.hpp"
#include "launch/process/rank_record.hpp"
#include "launch/watch/death_fold.hpp"
#include "launch/watch/position_fold.hpp"

namespace mpimedic::launch {

class Fold {
 public:
  static constexpr std::size_t most_texts_per_cause = 8;

  // Returns a text to show now, for an error or a note that no rank has sent before: the job may never end.
  std::optional<std::string> add(const RankRecord& record);

  diagnose::JobFacts facts() const;
  // Without the deaths and the totals, which `facts` has to work out.
  const diagnose::JobFacts& reported() const { return facts_; }
  const std::string& library() const { return facts_.library; }
  const PositionFold& positions() const { return positions_; }
  const DeathFold& deaths() const { return deaths_; }

 private:
  void add_gpu_use(const event::GpuUse& use);
  void add_init(int rank, const event::Init& init);
  void add_attach(int rank, const event::Attach& attach);
  void add_native(int rank, const event::Native& native);
  void add_summary(int rank, const event::Summary& summary);
  diagnose::MessageGroup& errors_of(std::string_view cause);

  diagnose::JobFacts facts_;
  PositionFold positions_;
  DeathFold deaths_;
  std::map<int, std::uint64_t> running_by_rank_;  // processes that have attached and sent no summary yet
  diagnose::RankSet attached_ranks_;
  diagnose::RankSet guarded_ranks_;  // those, and the ones that have only entered MPI_Init
  std::uint64_t largest_size_ = 0;
  std::uint64_t native_records_ = 0;
};

}  // namespace mpimedic::launch
