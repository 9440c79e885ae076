// Starts the user's launcher with `check`'s step before the program, as often as it takes.
#pragma once

#include <functional>

#include "check/interruption.hpp"
#include "check/launches/change.hpp"
#include "launch/line/grammar.hpp"
#include "record/probe_protocol.hpp"

namespace mpimedic::check {

using record::Message;
using record::probe::Place;
using record::probe::Task;

struct TimeLimits {
  // For the launcher to start the ranks, which may mean a queue, and for a script to get to MPI_Init.
  std::chrono::milliseconds launch{std::chrono::minutes(5)};
  // For each exchange of a cell. MPI_Init gets five times that. Once a cell on device memory has timed out,
  // the others get a quarter.
  std::chrono::milliseconds cell{std::chrono::seconds(4)};
};

// What the listener wants after a message.
enum class Next { go_on, expect_the_end, end_it };

struct Launched {
  std::string output;  // all but our own records
  bool succeeded = false;
  bool was_silent = false;  // for longer than the time limit
  std::string ending;       // "exited with status 1"
};

class Launcher {
 public:
  using Listener = std::function<Next(int rank, const Message&)>;

  // Throws a launch::Failure for a line that cannot be taken apart.
  Launcher(const launch::Command& command, TimeLimits limits);

  // Null for a bare program.
  const launch::Grammar* grammar() const { return grammar_; }
  const std::string& path() const { return path_; }
  const TimeLimits& limits() const { return limits_; }
  int launches() const { return launches_; }

  bool has_program() const { return has_program_; }
  void add_program(const launch::Command& program);

  // The guard's `setup` record arrives as a message of that kind.
  Launched launch(Task task, const Changes& changes, const Listener& listener);

 private:
  launch::Command prefix_;
  launch::Command command_;
  const launch::Grammar* grammar_;
  std::string path_;
  TimeLimits limits_;
  bool has_program_ = true;
  int launches_ = 0;
  launch::Waiter waiter_{requests_to_end()};
};

}  // namespace mpimedic::check
