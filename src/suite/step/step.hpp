// What stands between ctest and a test. It adds no byte to the output and ends as the test does, so the
// verdict stays ctest's; all that it learns goes to step_files.hpp.
#pragma once

#include <optional>

#include "launch/run.hpp"
#include "launch/system/posix.hpp"

namespace mpimedic::suite {

// If mpimedic's `words` start with a verb of hook/protocol.hpp, serves it and returns the exit status. A
// rank's step only prepares the environment, and leaves the words of `mpimedic exec`.
std::optional<int> serve_step(launch::Command& words);

// A test's own `mpimedic run` is to print and to report as it does under plain ctest. The listener copies its
// records to the test's files. Outside a test, this does nothing.
launch::RunListener release_own_run();

}  // namespace mpimedic::suite
