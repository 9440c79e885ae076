#include "suite/ctest/ctest_process.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <chrono>
#include <ctime>

#include "launch/system/failure.hpp"
#include "launch/system/program_search.hpp"
#include "launch/system/warden.hpp"

namespace mpimedic::suite {
namespace {

constexpr int signal_base = 128;

sigset_t with_signal(sigset_t set, int signal) {
  sigaddset(&set, signal);
  return set;
}

int status_like_shell(int status) {
  return WIFSIGNALED(status) ? signal_base + WTERMSIG(status) : WEXITSTATUS(status);
}

// Does the work, and returns the seconds until it may be done again.
std::time_t pause_after(const std::function<void()>& work) {
  constexpr int pause_per_work = 100;
  const std::clock_t start = std::clock();
  work();
  return 1 + (pause_per_work * (std::clock() - start) / CLOCKS_PER_SEC);
}

[[noreturn]] void become_ctest(const CtestCall& call, const sigset_t& mask) {
  dup2(call.output, STDOUT_FILENO);
  dup2(call.errors, STDERR_FILENO);
  if (call.set_environment) call.set_environment();
  sigprocmask(SIG_SETMASK, &mask, nullptr);
  const int error =
      chdir(call.folder.c_str()) != 0 ? errno : launch::execute(call.command.front(), call.command);
  launch::write_all(STDERR_FILENO, launch::own_line(launch::start_failure_text(call.command.front(), error)));
  _exit(launch::start_failure_status(error));
}

}  // namespace

CtestRunner::CtestRunner() {
  sigemptyset(&requests_);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) {
    struct sigaction action {};
    if (sigaction(signal, nullptr, &action) == 0 && action.sa_handler != SIG_IGN)
      sigaddset(&requests_, signal);
  }
  std::signal(SIGCHLD, SIG_DFL);
  // A reader that has gone must not cost the results either.
  const sigset_t blocked = with_signal(with_signal(requests_, SIGCHLD), SIGPIPE);
  sigprocmask(SIG_BLOCK, &blocked, &inherited_mask_);
}

CtestRunner::~CtestRunner() {
  interruption();
  sigprocmask(SIG_SETMASK, &inherited_mask_, nullptr);
}

int CtestRunner::interruption() {
  constexpr timespec at_once{};
  for (int signal = 0; (signal = sigtimedwait(&requests_, nullptr, &at_once)) > 0;) {
    if (interruption_ == 0) interruption_ = signal;
  }
  return interruption_;
}

int CtestRunner::run(const CtestCall& call) {
  if (interruption() != 0) return signal_base + interruption_;
  const pid_t self = getpid();
  const pid_t warden = launch::checked(fork(), "start ctest");
  if (warden == 0) be_warden(call, self);

  const sigset_t awaited = with_signal(requests_, SIGCHLD);
  int status = 0;
  timespec pause{.tv_sec = 1, .tv_nsec = 0};
  while (waitpid(warden, &status, WNOHANG) == 0) {
    const int signal = sigtimedwait(&awaited, nullptr, &pause);
    if (signal < 0 && call.meanwhile && interruption_ == 0) pause.tv_sec = pause_after(call.meanwhile);
    if (signal <= 0 || signal == SIGCHLD) continue;
    if (interruption_ == 0) interruption_ = signal;
    kill(warden, SIGTERM);
  }
  return status_like_shell(status);
}

// Like launch::Warden, but it ends processes only when ctest has not come to its end.
void CtestRunner::be_warden(const CtestCall& call, pid_t parent) const {
  const sigset_t awaited = with_signal(with_signal(requests_, SIGCHLD), SIGTERM);
  sigprocmask(SIG_BLOCK, &awaited, nullptr);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  const pid_t ctest = getppid() == parent ? fork() : -1;
  if (ctest < 0) _exit(launch::exit_status::own_failure);
  if (ctest == 0) become_ctest(call, inherited_mask_);

  int result = -1;
  while (result < 0) {
    const int signal = sigwaitinfo(&awaited, nullptr);
    if (signal > 0 && signal != SIGCHLD) result = signal_base + signal;
    int status = 0;
    for (pid_t child = 0; result < 0 && (child = waitpid(-1, &status, WNOHANG)) > 0;) {
      // What a test leaves behind on purpose stays, as it does under ctest.
      if (child == ctest && WIFEXITED(status)) _exit(WEXITSTATUS(status));
      if (child == ctest) result = status_like_shell(status);
    }
  }
  launch::end_descendants(std::chrono::seconds(5));
  _exit(result);
}

}  // namespace mpimedic::suite
