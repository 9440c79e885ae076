// Brings together the records of a job, from the link and from its standard error. Inside another `run` it
// also passes them on to that one, and its questions to the job.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "launch/link/collector.hpp"
#include "launch/link/uplink.hpp"
#include "launch/process/job_process.hpp"

namespace mpimedic::launch {

class JobRecords final : public Service {
 public:
  // Gets each record once, with the number of bytes that the job has written before it and that are still to
  // be read. Returns the lines to show for it.
  using Handler = std::function<std::string(const RankRecord&, std::size_t unread_output)>;

  // Before the job starts, since it inherits the way here.
  JobRecords(const std::string& run_id, Collector::Reach reach, Handler handler);

  RecordFilter filter(RecordFilter::Settings settings);
  void follow(JobProcess& job);
  Collector& keepers() { return collector_; }

  // Once the job has ended.
  void finish();

  void add_awaited(std::vector<pollfd>& events) const override;
  Clock::time_point due() const override;
  void advance() override;

 private:
  void take(const RankRecord& record, std::size_t unread_output);
  void show();

  Handler handler_;
  JobProcess* job_ = nullptr;
  std::string lines_;  // to show
  std::optional<Uplink> outer_;
  bool owes_answer_ = false;
  Collector collector_;
  std::size_t unread_output_ = 0;
};

}  // namespace mpimedic::launch
