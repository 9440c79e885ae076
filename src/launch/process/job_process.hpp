// Runs a command as a child, and stands in for it: whoever started mpimedic should not notice the difference.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <csignal>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "launch/process/relay.hpp"
#include "launch/process/signal_witness.hpp"
#include "launch/system/posix.hpp"
#include "launch/system/service.hpp"

namespace mpimedic::launch {

struct Ending {
  int exit_status = 0;
  int signal = 0;  // not 0 if it was killed
  bool dumped_core = false;
  std::uint64_t peak_resident_bytes = 0;  // of its largest process

  bool succeeded() const { return exit_status == 0 && signal == 0; }
};

// Returns the exit status, or kills this process by the signal.
int end_like(const Ending& ending);

// Call before opening anything. A closed standard descriptor stays closed for the job, but its number is not
// given to one of ours.
void reserve_standard_descriptors();

// From here on the process has all signals blocked, and has given its inherited descriptors to the job.
class JobProcess {
 public:
  // The first relay is standard error's. `orphan_signal` goes to the job if this process is killed.
  JobProcess(const Command& command, std::vector<Relay> relays, int orphan_signal);

  // A job that keeps the real standard streams and dies with this process. `start` runs in the child and
  // returns only an exit status. This process holds on to `shared_fd`, if it is one.
  JobProcess(const std::function<int()>& start, int shared_fd);

  pid_t pid() const { return pid_; }
  pid_t witness_pid() const { return witness_ ? witness_->pid() : -1; }

  // While the job runs, the waits below also do this work.
  void serve_too(Service& service) { service_ = &service; }
  // What the job has written, and no filter has seen yet.
  std::size_t unread_output() const;

  // Passes on output and signals until the job has ended and its output is written.
  Ending wait();
  // The same, but gives nothing if the job still runs after `patience`.
  std::optional<Ending> wait_for(std::chrono::milliseconds patience);

  // Writes mpimedic's own lines after the job's; needs a relay. While the job runs they are only queued.
  void say(std::string_view lines);

  // Does nothing once the job has ended.
  void send(int signal) const;

  // The first signal from outside that asked the job to end, or else the one from outside that killed it.
  // 0 for none.
  int told() const;

  // A job whose bytes were refused has seen its write succeed, so it gets the ending that the error
  // would have brought: the signal, or else `status`, which is 0 for a job that ignores such errors.
  Ending with_write_errors(const Ending& ending, int status);

  // Last of all. A copy of this process serves a reader that is late, and what the job has left running.
  void leave();

 private:
  void fork_job(const std::function<int()>& start, int orphan_signal, int shared_fd);
  void serve_once(int timeout_ms = -1);
  void flush();
  void take_signals();
  void read_signals();
  void pass_on(int signal, int origin, pid_t sender);
  void check_job();

  std::vector<Relay> relays_;
  Service* service_ = nullptr;
  sigset_t inherited_mask_{};
  struct sigaction inherited_child_action_ {};
  Descriptor signals_;
  std::optional<SignalWitness> witness_;
  pid_t pid_ = -1;
  std::optional<Ending> ending_;
  int stop_signal_ = 0;  // asked for since the last SIGCONT
  bool job_stopped_ = false;
  bool told_to_end_ = false;
  int first_request_to_end_ = 0;
  sigset_t from_outside_{};
};

}  // namespace mpimedic::launch
