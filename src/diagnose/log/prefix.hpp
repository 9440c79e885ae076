// What launchers, libraries, test drivers and mail programs put in front of a line.
#pragma once

#include <cstdint>
#include <string_view>

namespace mpimedic::diagnose::logs {

struct Prefixed {
  std::string_view message;
  int rank = -1;
  bool bare_label = false;    // the rank is from "3: ", which is also how CTest numbers its tests
  std::uint64_t process = 0;  // a hash of the host and the process id; 0 if they are not given
};

Prefixed strip_prefixes(std::string_view line);

}  // namespace mpimedic::diagnose::logs
