// `mpimedic test`: runs a CTest suite once in each mode, and compares.
#pragma once

#include <string>
#include <vector>

#include "launch/system/posix.hpp"
#include "suite/modes/switches.hpp"

namespace mpimedic::suite {

struct SuiteOptions {
  std::string build = ".";
  std::string output = "mpimedic-test";
  std::vector<Mode> modes{};
  std::vector<UsersSetting> settings{};
  // As ctest's -L and -R take them.
  std::string gpu_label = "^([Gg][Pp][Uu]|[Cc][Uu][Dd][Aa])$";
  std::string gpu_tests{};
  std::string build_name{};  // empty for the project's
  bool submit = false;
  std::string submit_url{};  // empty for the project's
  std::vector<std::string> rules{};
  launch::Command ctest_words{};
  bool keeps_standard_output = false;  // ctest's then goes to standard error
};

struct SuiteOutcome {
  std::string text;
  std::string json;
  bool has_findings = false;
  std::vector<std::string> problems;  // what kept the run from doing all that was asked
};

// Throws a launch::Failure for what is wrong before any test runs.
SuiteOutcome run_suite(const SuiteOptions& options);

}  // namespace mpimedic::suite
