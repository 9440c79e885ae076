// `mpimedic inspect`: whether a running job is stuck, and where its ranks are.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "diagnose/hang/inspection.hpp"
#include "launch/system/posix.hpp"

namespace mpimedic::inspect {

// One of the first two is given.
struct Request {
  std::optional<pid_t> process{};
  std::string job{};
  std::chrono::milliseconds watch{};
};

struct InspectedLaunch {
  std::size_t ranks = 0;
  std::size_t nodes = 0;
  diagnose::Inspection verdict{};
  std::vector<diagnose::Stack> stacks{};
};

struct Result {
  std::vector<InspectedLaunch> launches;  // those with a finding first
  std::vector<std::string> notes;         // on what could not be seen
};

// Throws a launch::Failure if there is no such job, or it has no rank.
Result inspect_job(const Request& request);

// `words` are those after search.hpp's `node_verb`.
int serve_node(const launch::Command& words);

}  // namespace mpimedic::inspect
