// Carries one output stream of the job through a RecordFilter to where it would have gone.
//
// It never blocks, so signals are served while the reader is slow, and it reads only when it has written
// everything, so a slow reader slows the job as it would without us.
#pragma once

#include <poll.h>

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "launch/process/record_filter.hpp"
#include "launch/system/posix.hpp"

namespace mpimedic::launch {

class Relay {
 public:
  // The job's descriptors `job_fds` will lead here, and from here to what the first of them is now. If that
  // is a terminal, the job gets a terminal.
  Relay(std::vector<int> job_fds, RecordFilter filter);

  // After the fork, in the job and in the supervisor.
  void connect_job() const;
  void close_job_end() { channel_.writer = {}; }

  // Wait for this event, for at most `timeout_ms()`, then call `advance` with what happened.
  pollfd awaited() const;
  int timeout_ms() const;
  void advance(short events);

  // For the end of the job: take what has been written so far and then pause, since a process that the job
  // left in the background may keep the stream open for ever.
  void drain();
  void resume() { drain_budget_.reset(); }
  bool idle() const { return !writing() && !reading(); }
  bool job_end_open() const { return static_cast<bool>(channel_.reader); }

  void insert(std::string_view lines) { filter_.insert(lines, pending_); }
  void discard_output();

  // Returns whether the job has a terminal from us.
  bool copy_window_size() const;

 private:
  using Clock = std::chrono::steady_clock;

  bool writing() const { return !pending_.empty(); }
  bool reading() const { return job_end_open() && drain_budget_ != 0U; }
  void read_some();
  void write_some();

  std::vector<int> job_fds_;
  RecordFilter filter_;
  Descriptor destination_;
  Channel channel_;
  bool is_terminal_ = false;
  std::size_t largest_write_ = 0;
  std::string pending_;
  std::size_t written_ = 0;  // of pending_
  Clock::time_point release_time_;
  std::optional<std::size_t> drain_budget_;
};

}  // namespace mpimedic::launch
