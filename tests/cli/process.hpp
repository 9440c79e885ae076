// Starts commands for the tests, each in a process group of its own, and collects what they write.
#pragma once

#include <sys/types.h>

#include <array>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace cli_test {

using Words = std::vector<std::string>;

inline Words operator+(Words words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

struct Conditions {
  Words environment{};  // NAME=VALUE, added to ours
  std::string input{};
  bool merge_outputs = false;  // 2>&1
  bool terminal = false;       // one controlling terminal, 97 columns wide, for all three streams
  std::function<void()> before_exec{};
};

struct Result {
  std::string ending;  // "exit 0" or "signal 9"
  std::string out;
  std::string err;
};

// A wait that takes over a minute throws.
class Process {
 public:
  explicit Process(const Words& command, const Conditions& conditions = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  pid_t pid() const { return pid_; }
  void type(std::string_view keys) const;
  // Reads until either stream has held the text, and returns standard output so far.
  const std::string& await(std::string_view text);
  void close_output();
  // "exit 0", "signal 9" or "stopped 20". Reads nothing.
  std::string await_change();
  // Reads both streams to their end.
  Result finish();

 private:
  bool read_some();

  pid_t pid_ = -1;
  std::array<int, 2> streams_{-1, -1};
  Result result_;
};

inline Result run(const Words& command, const Conditions& conditions = {}) {
  return Process(command, conditions).finish();
}

// Returns once the process has ended, whoever its parent is.
void await_end_of(pid_t pid);

// Returns once the process has gone to sleep that many times more, as a loop that polls does in each round.
void await_naps_of(pid_t pid, int count);

}  // namespace cli_test
