// What a keeper writes to standard error for a record that `run` has not confirmed.
#pragma once

#include <functional>
#include <string>

#include "launch/link/uplink.hpp"

namespace mpimedic::launch {

// The record itself where standard error leads to `run`, and otherwise at most a line for people. That is
// judged now, for the `run` that this process is under.
Uplink::Fallback fallback_to(std::function<void(std::string line)> write);

}  // namespace mpimedic::launch
