// Keeps apart the launches of one job. A script may start several, one after another or side by side, and a
// rank may start a tool. Their rank numbers say nothing about each other.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "launch/process/output_sample.hpp"
#include "launch/watch/fold.hpp"
#include "launch/watch/usage_fold.hpp"
#include "launch/watch/verify_fold.hpp"
#include "record/processes.hpp"

namespace mpimedic::launch {

// Processes that have not started MPI count as one launch, until another has started it.
struct Launch {
  Fold fold;
  UsageFold usage;
  VerifyFold verified;
  std::uint64_t key = 0;                  // see record::LaunchId
  bool is_child = false;                  // of a rank
  std::set<record::ProcessId> processes;  // on any node
  std::set<std::uint64_t> programs;
  std::set<std::string> commands;  // their names
  // Numbers of records, from 1.
  std::uint64_t first_record = 0, first_attach = 0, last_record = 0;
  // How much output the job had written by then.
  std::uint64_t output_at_start = 0, output_at_last_record = 0;
};

inline bool counts_as_launch(const Launch& launch) { return !launch.is_child && !launch.processes.empty(); }

struct FailedLaunch {
  const Launch* launch = nullptr;
  int number = 0;            // from 1, among those that reached MPI_Init
  bool is_outlived = false;  // it is left out of the outcome, and needs a diagnosis of its own
  // The job's output that is this launch's. None if another ran beside it.
  std::uint64_t output_start = 0, output_end = 0;
};

// What bears on how the job has ended.
struct Outcome {
  Fold fold;  // without positions
  diagnose::HangFacts hang;
  int launches = 0;
  std::vector<FailedLaunch> failed;  // in order; one at most is not outlived
  std::vector<std::string> history;  // lines about the crashes of tools, which the job has outlived too
  std::uint64_t output_start = 0;    // the output before this tells of outlived failures
  std::uint64_t fresh_start = 0;     // of the last launch that started MPI with no failure left open
  std::set<int> signals_of_tools;    // a shell names them afterwards

  // What may tell why the job has failed, of the output from `start` on.
  std::string telling_part(const OutputSample& output, std::uint64_t start) const;
};

class Launches {
 public:
  // As Fold::add.
  std::optional<std::string> add(const RankRecord& record, std::uint64_t output_so_far = 0);

  const std::deque<Launch>& all() const { return launches_; }
  const std::string& library() const { return whole_.library(); }
  // Whether another launch has started MPI since this one was last heard of.
  bool is_followed(const Launch& launch) const { return launch.last_record < newest_attach_; }

  // One launcher's launches, such as a program and those that it spawns, may fail of each other. A script's
  // that run side by side are told apart.
  Outcome outcome(bool job_failed, bool is_script = false) const;

 private:
  // Past this, no launch is left out of the outcome.
  static constexpr std::size_t most_kept_bytes = std::size_t{256} << 20;

  std::size_t launch_of(const RankRecord& record, std::uint64_t output_so_far);
  void add_starting(std::size_t index, const event::Process& who);
  void add_attached(std::size_t index, const event::Process& who);
  std::vector<bool> history(bool job_failed) const;
  std::vector<FailedLaunch> failed_launches(const std::vector<bool>& is_history) const;
  void find_output(std::size_t index, FailedLaunch& failed) const;
  std::uint64_t fresh_start(const std::vector<bool>& is_history) const;
  void add_to_history(std::size_t index, Outcome& outcome) const;

  std::deque<Launch> launches_;
  std::map<std::pair<std::uint64_t, bool>, std::size_t> by_key_;
  std::map<record::ProcessId, std::size_t> starting_;
  std::optional<std::size_t> last_heard_;
  std::uint64_t records_ = 0, newest_attach_ = 0;
  Fold whole_;
  std::vector<std::pair<std::size_t, std::string>> kept_;
  std::size_t kept_bytes_ = 0;
};

}  // namespace mpimedic::launch
