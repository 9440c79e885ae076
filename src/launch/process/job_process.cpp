#include "launch/process/job_process.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <algorithm>
#include <climits>
#include <cstring>
#include <span>

#include "launch/process/destination.hpp"
#include "launch/system/failure.hpp"
#include "launch/system/program_search.hpp"

namespace mpimedic::launch {
namespace {

// Without us, a job that is told to end does not wait for a reader that has stopped reading. What is
// left for that reader goes to the copy that `leave` makes.
constexpr int stuck_reader_patience_ms = 2000;

bool asks_to_stop(int signal) { return signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU; }
bool asks_to_end(int signal) {
  return signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGQUIT;
}

// As SIGHUP is under nohup.
bool is_ignored(int signal) {
  struct sigaction action {};
  return sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

void take_default_action(int signal) {
  std::signal(signal, SIG_DFL);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, signal);
  raise(signal);
  sigprocmask(SIG_UNBLOCK, &only, nullptr);
  sigprocmask(SIG_BLOCK, &only, nullptr);
}

// When the job closes a pipe, the other end must see it closed. Ours all close on exec. Standard error stays
// for our own failures.
void give_up_inherited_descriptors(int shared_fd) {
  for (const int fd : open_descriptors()) {
    if (fd > STDERR_FILENO && fd != shared_fd && (fcntl(fd, F_GETFD) & FD_CLOEXEC) == 0) close(fd);
  }
  const Descriptor nothing(open("/dev/null", O_RDWR | O_CLOEXEC));
  if (nothing.get() < 0) return;
  dup2(nothing.get(), STDIN_FILENO);
  dup2(nothing.get(), STDOUT_FILENO);
}

int sooner(int timeout, int other) {
  return timeout < 0 || (other >= 0 && other < timeout) ? other : timeout;
}

}  // namespace

int end_like(const Ending& ending) {
  if (ending.signal == 0) return ending.exit_status;
  // Our core file would replace the job's.
  prctl(PR_SET_DUMPABLE, 0);
  take_default_action(ending.signal);
  return 128 + ending.signal;
}

void reserve_standard_descriptors() {
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(fd, F_GETFD) < 0) checked(open("/dev/null", O_RDWR | O_CLOEXEC), "open /dev/null");
  }
}

JobProcess::JobProcess(const Command& command, std::vector<Relay> relays, int orphan_signal)
    : relays_(std::move(relays)) {
  fork_job([&command] { return become_program(command.front(), command); }, orphan_signal, -1);
}

JobProcess::JobProcess(const std::function<int()>& start, int shared_fd) {
  fork_job(start, SIGKILL, shared_fd);
}

void JobProcess::fork_job(const std::function<int()>& start, int orphan_signal, int shared_fd) {
  // Blocked signals arrive even if they are ignored, so only SIGCHLD needs another disposition.
  sigset_t all;
  sigfillset(&all);
  signals_ = Descriptor(checked(signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK), "watch for signals"));
  sigprocmask(SIG_BLOCK, &all, &inherited_mask_);
  const struct sigaction default_action {};
  sigaction(SIGCHLD, &default_action, &inherited_child_action_);

  // Without the witness, a signal to the group would reach the job twice. So the job waits for it.
  Channel gate = open_pipe();
  const pid_t supervisor = getpid();
  pid_ = checked(fork(), "start the job");
  if (pid_ == 0) {
    prctl(PR_SET_PDEATHSIG, orphan_signal);
    if (getppid() != supervisor) _exit(exit_status::own_failure);
    gate.writer = {};
    if (char nothing = 0; read(gate.reader.get(), &nothing, 1) != 0) _exit(exit_status::own_failure);
    for (const Relay& relay : relays_) relay.connect_job();
    sigaction(SIGCHLD, &inherited_child_action_, nullptr);
    sigprocmask(SIG_SETMASK, &inherited_mask_, nullptr);
    _exit(start());
  }

  for (Relay& relay : relays_) relay.close_job_end();
  give_up_inherited_descriptors(shared_fd);
  witness_.emplace();
}

Ending JobProcess::wait() {
  while (!ending_) serve_once();
  witness_.reset();
  for (Relay& relay : relays_) relay.drain();
  flush();
  return *ending_;
}

std::optional<Ending> JobProcess::wait_for(std::chrono::milliseconds patience) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point deadline = Clock::now() + patience;
  while (!ending_) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
    serve_once(static_cast<int>(std::clamp<std::int64_t>(left, 0, INT_MAX)));
    if (!ending_ && Clock::now() >= deadline) return std::nullopt;
  }
  return wait();
}

std::size_t JobProcess::unread_output() const {
  std::size_t unread = 0;
  for (const Relay& relay : relays_) unread += relay.unread();
  return unread;
}

void JobProcess::say(std::string_view lines) {
  relays_.front().insert(lines);
  if (ending_) flush();
}

void JobProcess::send(int signal) const {
  if (!ending_) kill(pid_, signal);
}

int JobProcess::told() const {
  if (first_request_to_end_ != 0) return first_request_to_end_;
  // A job may take SIGUSR1 as a request to save its state, and fail much later.
  return ending_ && sigismember(&from_outside_, ending_->signal) == 1 ? ending_->signal : 0;
}

Ending JobProcess::with_write_errors(const Ending& ending, int status) {
  for (const Relay& relay : relays_) {
    const int error = relay.write_error();
    if (error == 0 || (!ending.succeeded() && ending.signal != SIGPIPE)) continue;
    // Whoever outlives other errors catches SIGPIPE too, but not SIGXFSZ.
    if (status == 0 && error != EFBIG) continue;
    if (const int signal = signal_of_write_error(error)) return {.signal = signal};
    say(own_line(std::string("some of the job's output could not be written: ") + std::strerror(error)));
    return {.exit_status = status};
  }
  return ending;
}

void JobProcess::leave() {
  if (std::none_of(relays_.begin(), relays_.end(), std::mem_fn(&Relay::has_more)) || fork() != 0) return;
  // What is still running has outlived a hangup or Ctrl-C, or will be ended by it; we follow it either way.
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGPIPE}) std::signal(signal, SIG_IGN);
  signals_ = {};
  told_to_end_ = false;
  sigprocmask(SIG_SETMASK, &inherited_mask_, nullptr);
  for (Relay& relay : relays_) relay.resume();
  flush();
  _exit(0);
}

void JobProcess::flush() {
  while (!std::all_of(relays_.begin(), relays_.end(), std::mem_fn(&Relay::idle))) serve_once();
}

void JobProcess::serve_once(int timeout_ms) {
  const bool impatient = ending_ && told_to_end_;
  int timeout = impatient ? stuck_reader_patience_ms : timeout_ms;
  std::vector<pollfd> awaited;
  for (const Relay& relay : relays_) {
    std::ranges::copy(relay.awaited(), std::back_inserter(awaited));
    timeout = sooner(timeout, relay.timeout_ms());
  }
  Service* const service = ending_ ? nullptr : service_;
  const std::size_t first_of_service = awaited.size();
  const Service::Clock::time_point due = service != nullptr ? service->due() : Service::never;
  if (service != nullptr) service->add_awaited(awaited);
  timeout = sooner(timeout, Service::timeout_ms(due));
  awaited.push_back({signals_.get(), POLLIN, 0});

  const bool timed_out = poll(awaited.data(), awaited.size(), timeout) == 0;
  for (std::size_t i = 0; i < relays_.size(); ++i) {
    if (impatient && timed_out && timeout == stuck_reader_patience_ms) relays_[i].postpone();
    relays_[i].advance({awaited[2 * i], awaited[2 * i + 1]});
  }
  const auto has_happened = [](const pollfd& event) { return event.revents != 0; };
  if (service != nullptr &&
      (std::ranges::any_of(std::span(awaited).subspan(first_of_service), has_happened) ||
       Service::Clock::now() >= due))
    service->advance();
  if (awaited.back().revents != 0) take_signals();
}

void JobProcess::take_signals() {
  read_signals();
  if (!ending_) check_job();
  // Only once the job has stopped: it may catch Ctrl-Z and go on.
  if (stop_signal_ != 0 && (job_stopped_ || ending_)) take_default_action(std::exchange(stop_signal_, 0));
}

void JobProcess::read_signals() {
  signalfd_siginfo info{};
  while (read(signals_.get(), &info, sizeof info) == sizeof info) {
    const int signal = static_cast<int>(info.ssi_signo);
    const auto sender = static_cast<pid_t>(info.ssi_pid);
    // Our own failed writes raise SIGPIPE and SIGXFSZ.
    if (signal == SIGCHLD || sender == getpid()) continue;
    told_to_end_ |= asks_to_end(signal);
    if (asks_to_stop(signal)) stop_signal_ = signal;
    if (signal == SIGCONT) stop_signal_ = 0;
    if (sender != pid_) {
      sigaddset(&from_outside_, signal);
      if (first_request_to_end_ == 0 && asks_to_end(signal) && !is_ignored(signal))
        first_request_to_end_ = signal;
    }
    if (!ending_) pass_on(signal, info.ssi_code, sender);
  }
}

void JobProcess::pass_on(int signal, int origin, pid_t sender) {
  // A terminal signals the whole group, except that a hangup goes to the session's leader.
  const bool from_terminal =
      origin == SI_KERNEL && (signal == SIGINT || signal == SIGQUIT || asks_to_stop(signal));
  const bool to_group = (witness_ && witness_->also_received(signal)) || from_terminal;
  bool job_has_it = sender == pid_ || (to_group && getpgid(pid_) == getpgrp());
  // The job may have looked at its terminal before that had the new size.
  if (signal == SIGWINCH && !relays_.empty() && relays_.front().copy_window_size()) job_has_it = false;
  if (!job_has_it) kill(pid_, signal);
}

void JobProcess::check_job() {
  int status = 0;
  rusage usage{};
  while (!ending_ && wait4(pid_, &status, WNOHANG | WUNTRACED | WCONTINUED, &usage) == pid_) {
    job_stopped_ = WIFSTOPPED(status);
    if (WIFEXITED(status)) ending_ = Ending{.exit_status = WEXITSTATUS(status)};
    if (WIFSIGNALED(status))
      ending_ = Ending{.signal = WTERMSIG(status), .dumped_core = WCOREDUMP(status) != 0};
  }
  if (!ending_) return;
  ending_->peak_resident_bytes = static_cast<std::uint64_t>(usage.ru_maxrss) << 10;
  // A signal to the group may have ended the job before we had read our copy.
  read_signals();
  // A request to stop that the job never followed ends with it.
  stop_signal_ = 0;
}

}  // namespace mpimedic::launch
