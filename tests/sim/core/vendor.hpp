// What the core must know of the library that it is linked into. Each front end defines vendor().
#pragma once

#include <span>
#include <string_view>

namespace sim {

struct Vendor {
  const char* label;            // starts each message
  const char* variable_prefix;  // of the settings
  std::span<const std::string_view> calls;
  int highest_code;  // that a call may be made to return
};

const Vendor& vendor();

// For a table of calls.
#define SIM_CALL_NAME(call, ...) #call,

}  // namespace sim
