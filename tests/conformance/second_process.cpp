#include "second_process.hpp"

#include <gtest/gtest.h>
#include <spawn.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdlib>
#include <iostream>
#include <string>
#include <utility>

namespace conformance {

// A forked child cannot use a real driver, and would inherit the simulator's settings.
void start_death_tests_afresh() { testing::FLAGS_gtest_death_test_style = "threadsafe"; }

void in_fresh_process(const std::function<void()>& body, const char* pattern) {
  const auto run_and_exit = [&] {
    body();
    // GoogleTest prints nothing in the child, but shows its standard error.
    const testing::TestResult& result = *testing::UnitTest::GetInstance()->current_test_info()->result();
    for (int i = 0; i < result.total_part_count(); ++i) std::cerr << result.GetTestPartResult(i);
    std::exit(result.Failed() ? 1 : 0);
  };
  EXPECT_EXIT(run_and_exit(), testing::ExitedWithCode(0), pattern);
}

SecondProcess::SecondProcess() {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
    throw std::runtime_error("no socket pair");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
  std::string program = "/proc/self/exe";
  std::string argument(kArgument);
  char* arguments[] = {program.data(), argument.data(), nullptr};
  const int failure = posix_spawn(&process_, program.c_str(), &actions, nullptr, arguments, environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  channel_ = ends[0];
  if (failure != 0) throw std::runtime_error("the second process did not start");
}

void SecondProcess::kill() {
  if (process_ == 0) return;
  ::kill(process_, SIGKILL);
  waitpid(std::exchange(process_, 0), nullptr, 0);
  close(channel_);
}

}  // namespace conformance
