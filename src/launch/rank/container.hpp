// Getting the guard into a container of Apptainer or Singularity.
#pragma once

#include <optional>
#include <string>

#include "launch/system/posix.hpp"

namespace mpimedic::launch {

// Names more variables that are to reach the program in the container, with spaces between them.
inline constexpr const char* carried_variables = "MPIMEDIC_CARRIED_VARIABLES";

struct ContainerPlan {
  Command command;
  std::string note{};  // why the guard stays outside, if it does
};

// For a command that holds `apptainer exec`, also behind a wrapper: the same with the guard bound in, and
// with a step inside that preloads it. Takes the guard's settings from this process's environment.
std::optional<ContainerPlan> plan_container(const Command& command);

}  // namespace mpimedic::launch
