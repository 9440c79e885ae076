// One line of a backtrace, in any of the formats that handlers and debuggers print.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "diagnose/frame.hpp"

namespace mpimedic::diagnose::logs {

struct FrameLine : Frame {
  bool numbered = false;
  bool in_process = false;    // printed by a handler, so the handler's own frames may be there
  bool needs_trace = false;   // looks too ordinary to start a backtrace
  bool continuation = false;  // only adds the file to the frame before
};

std::optional<FrameLine> parse_frame(std::string_view message);
// For a numbered frame.
int frame_number(std::string_view message);

// Is found in the shape of every frame that can start a backtrace.
inline constexpr std::string_view frame_start_pattern = R"([\[+ ]0x0|#0 |unknown| 0{16} )";

}  // namespace mpimedic::diagnose::logs
