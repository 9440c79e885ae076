// From the user's command to the one that is really started.
#pragma once

#include <string>
#include <vector>

#include "launch/line/grammar.hpp"
#include "launch/line/options.hpp"
#include "launch/system/posix.hpp"

namespace mpimedic::launch {

struct JobPlan {
  Command command;
  std::string run_id;
  bool has_launcher = false;
  std::vector<std::string> labels;  // patterns of line_label.hpp
  bool records_on_stdout = false;
};

struct ExecStep {
  std::string executable;
  GuardOptions guard;
  std::string run_id;
  std::string launcher{};
  Command verb{"exec"};  // `check` inserts a step of its own
};

// The file that the user's word names, or nothing for a bare program. Links stay, since the user knows them.
std::string launcher_path(const Command& command, const Grammar* launcher);

// Puts `mpimedic exec` before each program. Everything travels as arguments, since not every launcher
// forwards the environment. `launcher` is null for a bare program.
JobPlan plan_job(const Command& command, const Grammar* launcher, const ExecStep& step);

}  // namespace mpimedic::launch
