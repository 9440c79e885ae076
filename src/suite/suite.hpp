// `mpimedic test`: runs a CTest suite once in each mode, and compares.
#pragma once

#include <string>
#include <vector>

#include "suite/options.hpp"

namespace mpimedic::suite {

struct SuiteOutcome {
  std::string text;
  std::string json;
  bool has_findings = false;
  std::vector<std::string> problems;  // what kept the run from doing all that was asked
};

// Throws a launch::Failure for what is wrong before any test runs.
SuiteOutcome run_suite(const SuiteOptions& options);

}  // namespace mpimedic::suite
