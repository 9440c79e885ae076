// Facts in, findings out. None of these starts a process.
#pragma once

#include "check/checkup.hpp"

namespace mpimedic::check {

struct Verdicts {
  std::vector<diagnose::Finding> findings;
  std::vector<std::string> notes;
};

// identity.cpp

// In one process, or among the ranks.
std::optional<diagnose::Finding> mixed_libraries(const Survey& survey);
// For a job whose MPI did not start as one.
std::optional<diagnose::Finding> launcher_mismatch(const Checkup& checkup);
std::vector<std::string> identity_notes(const Checkup& checkup);

// surroundings.cpp

// What could hurt a program, whether or not it has hurt the probe.
Verdicts judge_surroundings(const Checkup& checkup);

// gpus.cpp

Verdicts judge_gpus(const Checkup& checkup);
// After the cells have run under the guard: what it means that they pass, where the CPU can read device
// memory.
Verdicts judge_readable_memory(const Checkup& checkup);
// The variables that choose this rank's GPUs, as NAME=VALUE.
std::vector<std::string> visibility_of(const Checkup& checkup, int rank);

// gpu_layer.cpp

// Which layer keeps these GPU cells from working, though they work on host memory.
diagnose::Finding layer_at_fault(const Checkup& checkup, const std::vector<Cell>& failed);

}  // namespace mpimedic::check
