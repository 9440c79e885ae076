// Asking another program a question.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <string>

#include "launch/system/posix.hpp"

namespace mpimedic::launch {

struct ProgramOutput {
  std::string text;  // standard output and error together
  bool succeeded = false;
};

// It gets none of our input. It is killed once it has been silent for `patience`, or has written
// `most_bytes`.
ProgramOutput output_of(const Command& command, std::chrono::milliseconds patience, std::size_t most_bytes);

// The same for a copy of this process that does `work`, and fails if that throws.
ProgramOutput output_of_child(const std::function<void()>& work, std::chrono::milliseconds patience,
                              std::size_t most_bytes);

}  // namespace mpimedic::launch
