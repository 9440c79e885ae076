// Lines of a job's script that have got into its output, by `set -x`, `set -v` or the scheduler. They say
// what might happen, and not what did.
#pragma once

#include <cstdint>
#include <string_view>

namespace mpimedic::diagnose::logs {

enum class ScriptText : std::uint8_t {
  none,
  setting,  // a command, which may still tell how the job was set up
  mention,  // a comment, or a command that prints or searches for a message
};

ScriptText script_text_in(std::string_view message);

}  // namespace mpimedic::diagnose::logs
