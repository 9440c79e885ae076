#include "cli/process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <pty.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utmp.h>

#include <csignal>
#include <fstream>
#include <stdexcept>

namespace cli_test {
namespace {

constexpr int patience_ms = 60'000;

void await_condition(const std::function<bool()>& condition, const char* what) {
  constexpr int pause_ms = 2;
  for (int waited = 0; !condition(); waited += pause_ms) {
    if (waited > patience_ms) throw std::runtime_error(std::string("waited in vain for ") + what);
    poll(nullptr, 0, pause_ms);
  }
}

int file_holding(std::string_view bytes) {
  const int file = memfd_create("input", MFD_CLOEXEC);
  if (pwrite(file, bytes.data(), bytes.size(), 0) < 0) _exit(99);
  return file;
}

[[noreturn]] void become(Words command, Conditions conditions) {
  // The test runner may itself have been started with signals ignored.
  for (int signal = 1; signal < NSIG; ++signal) std::signal(signal, SIG_DFL);
  for (std::string& assignment : conditions.environment) putenv(assignment.data());
  if (conditions.before_exec) conditions.before_exec();
  std::vector<char*> argv;
  for (std::string& word : command) argv.push_back(word.data());
  argv.push_back(nullptr);
  execvp(argv[0], argv.data());
  _exit(99);
}

}  // namespace

Process::Process(const Words& command, const Conditions& conditions) {
  std::array<int, 2> out{-1, -1};
  std::array<int, 2> err{-1, -1};
  const winsize size{24, 97, 0, 0};
  const bool opened = conditions.terminal
                          ? openpty(&out[0], &out[1], nullptr, nullptr, &size) == 0
                          : pipe2(out.data(), O_CLOEXEC) == 0 && pipe2(err.data(), O_CLOEXEC) == 0;
  pid_ = opened ? fork() : -1;
  if (pid_ < 0) throw std::runtime_error("cannot start a process");
  if (pid_ == 0) {
    if (conditions.terminal) {
      close(out[0]);
      login_tty(out[1]);
    } else {
      setpgid(0, 0);
      dup2(file_holding(conditions.input), STDIN_FILENO);
      dup2(out[1], STDOUT_FILENO);
      dup2(conditions.merge_outputs ? out[1] : err[1], STDERR_FILENO);
    }
    become(command, conditions);
  }
  close(out[1]);
  close(err[1]);
  streams_ = {out[0], err[0]};
}

Process::~Process() {
  for (const int stream : streams_) close(stream);
  if (!result_.ending.empty()) return;
  kill(-pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

void Process::type(std::string_view keys) const {
  if (write(streams_[0], keys.data(), keys.size()) < 0) throw std::runtime_error("cannot type");
}

bool Process::read_some() {
  if (streams_[0] < 0 && streams_[1] < 0) return false;
  std::array<pollfd, 2> awaited{{{streams_[0], POLLIN, 0}, {streams_[1], POLLIN, 0}}};
  if (poll(awaited.data(), awaited.size(), patience_ms) == 0) {
    throw std::runtime_error("no output for a minute, after: " + result_.out + result_.err);
  }
  for (std::size_t i = 0; i < awaited.size(); ++i) {
    if (awaited[i].revents == 0) continue;
    std::array<char, 65536> block;
    const ssize_t got = read(streams_[i], block.data(), block.size());
    if (got > 0) {
      (i == 0 ? result_.out : result_.err).append(block.data(), got);
    } else {
      close(streams_[i]);
      streams_[i] = -1;
    }
  }
  return true;
}

const std::string& Process::await(std::string_view text) {
  while (result_.out.find(text) == std::string::npos && result_.err.find(text) == std::string::npos) {
    if (!read_some())
      throw std::runtime_error("no '" + std::string(text) + "' in: " + result_.out + result_.err);
  }
  return result_.out;
}

void Process::close_output() {
  close(streams_[0]);
  streams_[0] = -1;
}

std::string Process::await_change() {
  int status = 0;
  await_condition([&] { return waitpid(pid_, &status, WNOHANG | WUNTRACED) == pid_; },
                  "the command to end or stop");
  if (WIFSTOPPED(status)) return "stopped " + std::to_string(WSTOPSIG(status));
  result_.ending = WIFEXITED(status) ? "exit " + std::to_string(WEXITSTATUS(status))
                                     : "signal " + std::to_string(WTERMSIG(status));
  return result_.ending;
}

Result Process::finish() {
  while (read_some()) continue;
  if (result_.ending.empty()) await_change();
  return result_;
}

void await_naps_of(pid_t pid, int count) {
  const auto naps = [pid] {
    std::ifstream file("/proc/" + std::to_string(pid) + "/status");
    for (std::string word; file >> word && word != "voluntary_ctxt_switches:";) continue;
    int number = 0;
    file >> number;
    return number;
  };
  const int awaited = naps() + count;
  await_condition([&] { return naps() >= awaited; }, "a process to look again");
}

void await_end_of(pid_t pid) {
  await_condition(
      [pid] {
        std::ifstream file("/proc/" + std::to_string(pid) + "/stat");
        std::string status;
        return !std::getline(file, status) || status.find(") Z ") != std::string::npos;
      },
      "a process to end");
}

}  // namespace cli_test
