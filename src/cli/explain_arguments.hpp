// What the user asked of `mpimedic explain`.
#pragma once

#include <string>
#include <vector>

#include "cli/command_help.hpp"

namespace mpimedic::cli {

struct ExplainRequest {
  enum class Format { text, json, markdown };
  Format format = Format::text;
  std::vector<std::string> rules;
  std::vector<std::string> files;
  std::string mpi;
  std::string job;    // Slurm's id
  std::string reply;  // the help or the version, if that is all that was asked for
};

// Throws a launch::Failure for bad usage.
ExplainRequest parse_explain_arguments(const std::vector<std::string>& words);

CommandManual explain_manual();

}  // namespace mpimedic::cli
