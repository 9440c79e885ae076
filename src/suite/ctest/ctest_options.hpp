// The user's options for ctest.
#pragma once

#include <filesystem>
#include <string>

#include "launch/system/posix.hpp"

namespace mpimedic::suite {

struct CtestOptions {
  launch::Command words;   // as they mean the same in our folder
  launch::Command shared;  // those that also matter when ctest lists the tests, or submits
  bool reruns_failed = false;
  bool repeats = false;
};

// Throws a launch::Failure for an option with which ctest would do something else than test this build.
CtestOptions read_ctest_options(const launch::Command& words, const std::filesystem::path& build);

}  // namespace mpimedic::suite
