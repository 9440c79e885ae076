#include "suite/ctest/ctest_process.hpp"

#include <sys/wait.h>

#include <ctime>

#include "launch/system/failure.hpp"
#include "launch/system/program_search.hpp"
#include "launch/system/warden.hpp"

namespace mpimedic::suite {
namespace {

using Clock = launch::Waiter::Clock;

constexpr int signal_base = 128;

// Does the work, and returns the time until it may be done again.
std::chrono::seconds pause_after(const std::function<void()>& work) {
  constexpr int pause_per_work = 100;
  const std::clock_t start = std::clock();
  work();
  return std::chrono::seconds(1 + (pause_per_work * (std::clock() - start) / CLOCKS_PER_SEC));
}

int become_ctest(const CtestCall& call, const sigset_t& mask) {
  dup2(call.output, STDOUT_FILENO);
  dup2(call.errors, STDERR_FILENO);
  if (call.set_environment) call.set_environment();
  sigprocmask(SIG_SETMASK, &mask, nullptr);
  if (chdir(call.folder.c_str()) == 0) return launch::become_program(call.command.front(), call.command);
  launch::write_all(STDERR_FILENO, launch::own_line("cannot enter " + call.folder.native()));
  return launch::exit_status::own_failure;
}

}  // namespace

CtestRunner::CtestRunner() : waiter_(launch::unless_ignored({SIGINT, SIGTERM, SIGHUP, SIGQUIT})) {
  // A reader that has gone must not cost the results either.
  const sigset_t closed_pipe = launch::unless_ignored({SIGPIPE});
  sigprocmask(SIG_BLOCK, &closed_pipe, nullptr);
}

CtestRunner::~CtestRunner() { interruption(); }

CtestRunner::Event CtestRunner::next_event(int descriptor, std::chrono::seconds patience) {
  try {
    return waiter_.wait({descriptor}, Clock::now() + patience) < 0 ? Event::none : Event::ended;
  } catch (const launch::Interrupted& request) {
    if (interruption_ == 0) interruption_ = request.signal;
    return Event::request;
  }
}

int CtestRunner::interruption() {
  while (next_event(-1, {}) == Event::request) continue;
  return interruption_;
}

int CtestRunner::run(const CtestCall& call) {
  if (interruption() != 0 && !call.despite_interruption) return signal_base + interruption_;
  // What a test leaves behind on purpose stays, as it does under ctest.
  launch::Warden ctest([&] { return become_ctest(call, waiter_.mask_before()); }, std::chrono::seconds(5),
                       launch::Warden::Orphans::stay);
  std::chrono::seconds pause{1};
  for (Event event{}; (event = next_event(ctest.descriptor(), pause)) != Event::ended;) {
    if (event == Event::request) ctest.ask_to_end();
    if (call.meanwhile && interruption_ == 0) pause = pause_after(call.meanwhile);
  }
  const int status = ctest.wait();
  return WIFSIGNALED(status) ? signal_base + WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace mpimedic::suite
