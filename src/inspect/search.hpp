// What `inspect` looks for on a node. It travels to other nodes as words of a command line.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "record/codec.hpp"

namespace mpimedic::inspect {

// The command that `inspect` starts on other nodes. It prints records.
inline constexpr std::string_view node_verb = "inspect-node";
// In place of a run's.
inline constexpr std::string_view record_id = "inspect";

// A rank is meant if it fits any of these.
struct Search {
  std::int64_t watch_ms = 0;
  std::optional<int> root{};          // this process and its descendants
  std::string job{};                  // of Slurm
  std::vector<std::string> step{};    // of that job; none for all
  std::vector<std::string> launch{};  // record::launch_name
  std::vector<std::string> daemon{};  // a word in the command of the launcher's process above it
  MPIMEDIC_FIELDS(watch_ms, root, job, step, launch, daemon)
};

}  // namespace mpimedic::inspect
