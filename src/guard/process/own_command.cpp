#include "guard/process/own_command.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdlib>

#include "guard/process/call_site.hpp"
#include "record/codec.hpp"
#include "record/settings.hpp"
#include "record/threads.hpp"

namespace mpimedic::guard {
namespace {

constinit std::array<char, PATH_MAX> own_command_file{};

struct CommandStart {
  const OwnCommand& command;
  std::span<std::byte> stack;
  bool has_failed = false;
};

// Not the rest of the environment, which preloads the guard and profilers.
bool is_passed_on(std::string_view entry) {
  const std::string_view name = record::assignment_in(entry).name;
  return (name.starts_with("MPIMEDIC_") && name != record::variable::keeper) || name == "LD_LIBRARY_PATH" ||
         name == record::variable::link_for_open_mpi;
}

int become_command(void* argument) {
  auto& start = *static_cast<CommandStart*>(argument);
  const OwnCommand& command = start.command;
  record::FixedText<128> keeper;
  for (const std::string_view part : {record::variable::keeper, "="}) keeper.append(part);
  keeper.append(command.keeper_name.substr(0, 64));
  std::array<char*, 48> environment{keeper.bytes().data()};
  std::size_t count = 1;
  for (char** entry = environ; entry != nullptr && *entry != nullptr && count + 1 < environment.size();
       ++entry) {
    if (is_passed_on(*entry)) environment[count++] = *entry;
  }
  const std::array<const char*, 4> words{own_command_file.data(), command.verb, command.argument, nullptr};
  // Through copies, which also works where the two have standard numbers already.
  const int input = fcntl(command.input, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  const int errors = fcntl(command.errors, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  if (errors >= 0) dup2(errors, STDERR_FILENO);
  if (dup2(input, STDIN_FILENO) >= 0)
    execve(words[0], const_cast<char* const*>(words.data()), environment.data());
  start.has_failed = true;
  _exit(1);
}

// fork would run the program's fork handlers, and copy the page tables of all its memory.
pid_t start_child(int (*routine)(void*), CommandStart& start, int exit_signal) {
  const record::BlockedSignals blocked;
  return clone(routine, start.stack.data() + start.stack.size(), CLONE_VM | CLONE_VFORK | exit_signal,
               &start);
}

int start_and_leave(void* argument) {
  auto& start = *static_cast<CommandStart*>(argument);
  start.stack = start.stack.first(start.stack.size() / 2);
  if (start_child(become_command, start, SIGCHLD) < 0) start.has_failed = true;
  _exit(0);
}

}  // namespace

void find_own_command() {
  if (own_command_file[0] == '\0' && realpath(command_path().c_str(), own_command_file.data()) == nullptr)
    own_command_file[0] = '\0';
}

pid_t OwnCommand::start(std::span<std::byte> stack) const {
  CommandStart start{*this, stack};
  return own_command_file[0] != '\0' ? start_child(become_command, start, SIGCHLD) : -1;
}

bool OwnCommand::start_detached(std::span<std::byte> stack) const {
  CommandStart start{*this, stack};
  // A child that ends with no signal is seen by no ordinary wait.
  const pid_t between = own_command_file[0] != '\0' ? start_child(start_and_leave, start, 0) : -1;
  if (between > 0) TEMP_FAILURE_RETRY(waitpid(between, nullptr, __WALL));
  return between > 0 && !start.has_failed;
}

}  // namespace mpimedic::guard
