// From the user's command to the one that is really started.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "launch/line/grammar.hpp"
#include "launch/line/options.hpp"
#include "launch/system/posix.hpp"
#include "launch/system/temporary_file.hpp"

namespace mpimedic::launch {

struct JobPlan {
  Command command;
  std::string run_id;
  bool has_launcher = false;
  std::vector<std::string> labels;  // patterns of line_label.hpp
  bool records_on_stdout = false;
  std::string errors_diverted_by{};  // the option that keeps the ranks' standard error from us
  std::vector<std::shared_ptr<TemporaryFile>> files{};  // rewritten job files, which the command names
  std::string note{};                                   // for the user, if a flag of theirs was replaced
};

// What becomes of the flags of spectrum.hpp.
enum class SpectrumFlags : std::uint8_t { unchanged, by_mode, by_mode_without_gpu };

struct ExecStep {
  std::string executable;
  GuardOptions guard;
  std::string run_id;
  std::string launcher{};
  Command verb{"exec"};  // `check` inserts a step of its own
  SpectrumFlags spectrum = SpectrumFlags::unchanged;
  bool has_link = false;  // so it matters to `exec` whether the launcher diverts standard error
  bool errors_elsewhere = false;
  std::string copies_folder{};  // for the copies of job files, in the place of TMPDIR
};

// The step with its own options, before those that depend on the launcher or the program.
Command step_words(const ExecStep& step);

// The file that the user's word names, or nothing for a bare program. Links stay, since the user knows them.
std::string launcher_path(const Command& command, const Grammar* launcher);

// Puts `mpimedic exec` before each program, also in a copy of each job file. Everything travels as arguments,
// since not every launcher forwards the environment. `launcher` is null for a bare program.
JobPlan plan_job(const Command& command, const Grammar* launcher, const ExecStep& step);

}  // namespace mpimedic::launch
