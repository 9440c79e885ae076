// Decides whether a command is a launcher, and which: "mpiexec" alone says nothing about the family.
#pragma once

#include <string>

#include "launch/line/grammar.hpp"
#include "launch/system/posix.hpp"

namespace mpimedic::launch {

// Null for an ordinary program. Throws a Failure for a launcher that has no grammar.
const Grammar* identify_launcher(const std::string& command_name);

// Those of `env A=1 mpiexec ...` and the like. None if no launcher follows.
Command words_before_launcher(const Command& command);

bool is_named_like_mpiexec(const std::string& command_name);

}  // namespace mpimedic::launch
