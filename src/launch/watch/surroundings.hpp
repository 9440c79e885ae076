// What `run` knows of where its job runs, so that a finding says only what applies here.
#pragma once

#include <string>

#include "diagnose/report.hpp"
#include "diagnose/rules/rules.hpp"
#include "launch/line/grammar.hpp"
#include "launch/line/options.hpp"
#include "launch/watch/usage_fold.hpp"

namespace mpimedic::launch {

class Surroundings {
 public:
  // `launcher` is null for a script or a bare program. What rank 0 has not told is taken from this process.
  Surroundings(Command command, const Grammar* launcher, const GuardOptions& options, RankSetup ranks);

  void add_to(diagnose::Setup& setup) const;
  bool limits_addresses() const;
  // Answers its `confirm` step where that is a look at a limit or a file system, and takes away the advice to
  // use `run`.
  void adapt(diagnose::Finding& finding) const;

  // Without what only the job's end tells.
  diagnose::JobDescription description() const;

 private:
  bool is_all_here() const;
  std::string answer_to(const std::string& cause) const;
  std::string without_run(const std::string& advice) const;

  Command command_;
  const Grammar* launcher_;
  GuardOptions options_;
  RankSetup ranks_;
  std::string scheduler_;  // an id of the rules; empty for none
};

}  // namespace mpimedic::launch
