// What the user asked for, from the command line and the MPIMEDIC_* variables.
#pragma once

#include <cstdint>
#include <string>
#include <variant>

#include "cli/command_help.hpp"
#include "launch/line/options.hpp"
#include "launch/system/failure.hpp"
#include "launch/system/posix.hpp"

namespace mpimedic::cli {

// Help or the version.
struct Print {
  std::string text;
};

struct Run {
  launch::Command command;
  launch::Options options;
};

struct Exec {
  launch::Command command;
  launch::Options options;
  launch::Insertion insertion;
};

struct Locate {
  std::string object;
  std::uint64_t address = 0;
};

// The guard's, for a rank that runs Python. Standard input is the rank's memory.
struct LocateInPython {
  pid_t process = 0;
  std::uint64_t on_stack = 0;  // an address on the stack of the thread that is meant
};

// Started by the guard in a rank that has crashed or hangs.
struct PostMortem {};

// Started by the guard in a rank that has no keeper.
struct Keep {
  pid_t rank = 0;
};

using Request = std::variant<Print, Run, Exec, Locate, LocateInPython, PostMortem, Keep>;

// `words` is without the program's name. Throws a launch::Failure for bad usage.
Request parse_arguments(const launch::Command& words);

// Of `run` or `exec`.
CommandManual job_manual(const CommandHelp& help);

// With what may have been meant.
launch::Failure unknown_command(const std::string& name);

}  // namespace mpimedic::cli
