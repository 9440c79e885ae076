// Carries one output stream of the job through a RecordFilter to where it would have gone.
//
// It never blocks, so signals are served while the reader is slow, and it reads only when it has written
// everything, so a slow reader slows the job as it would without us.
#pragma once

#include <poll.h>
#include <termios.h>

#include <array>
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

  // From now on the job's end closes as soon as the destination's reader has gone, so that the job itself
  // meets that error. Later records are lost.
  void follow_reader() { follows_reader_ = true; }

  // Wait for these events, for at most `timeout_ms()`, then call `advance` with what happened.
  using Events = std::array<pollfd, 2>;
  Events awaited() const;
  int timeout_ms() const;
  void advance(const Events& events);

  // For the end of the job: take what has been written so far and then pause, since a process that the job
  // left in the background may keep the stream open for ever.
  void drain();
  // For a reader that has stopped reading: keep all that is left for it until `resume`.
  void postpone() { postponed_ = true; }
  void resume();
  bool idle() const { return !writing() && !reading(); }
  bool has_more() const { return channel_.reader || !pending_.empty(); }

  // Bytes that the job has written, and that wait to be read.
  std::size_t unread() const;

  // The errno with which the destination has refused bytes of the job's, or 0. Our own lines do not count.
  int write_error() const;

  void insert(std::string_view lines) { filter_.insert(lines, pending_); }

  // Returns whether the job has a terminal from us.
  bool copy_window_size() const;

 private:
  using Clock = std::chrono::steady_clock;

  bool writing() const { return !pending_.empty() && !postponed_; }
  bool reading() const { return channel_.reader && drain_budget_ != 0U; }
  void follow_terminal_modes();
  void read_some();
  void write_some();
  void note_write_error(int error);
  void hang_up();

  std::vector<int> job_fds_;
  RecordFilter filter_;
  Descriptor destination_;
  Channel channel_;
  bool is_terminal_ = false;
  termios job_modes_{};
  std::string pending_;
  std::size_t written_ = 0;    // of pending_
  std::uint64_t settled_ = 0;  // the job's bytes that came before pending_
  int write_error_ = 0;
  bool follows_reader_ = false;
  bool postponed_ = false;
  Clock::time_point release_time_;
  std::optional<std::size_t> drain_budget_;
};

}  // namespace mpimedic::launch
