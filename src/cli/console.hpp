// How `explain`, `check` and `test` speak and end.
#pragma once

#include <cerrno>
#include <cstring>
#include <string>
#include <string_view>

#include "diagnose/printable.hpp"
#include "launch/line/options.hpp"
#include "launch/system/failure.hpp"
#include "launch/system/posix.hpp"

namespace mpimedic::cli {

inline constexpr int nothing_wrong = 0;
inline constexpr int found_something = 1;
inline constexpr int could_not_do_it = 2;

inline constexpr launch::OptionName json_option{"--json", "MPIMEDIC_JSON"};

inline bool takes_escape_codes(int descriptor) {
  return isatty(descriptor) == 1 && launch::environment_value("TERM") != "dumb";
}

inline bool wants_colour() {
  return takes_escape_codes(STDOUT_FILENO) && launch::environment_value("NO_COLOR").empty();
}

inline void print(std::string_view text) {
  if (launch::write_all(STDOUT_FILENO, text)) return;
  throw launch::Failure(std::string("cannot write to standard output: ") + std::strerror(errno));
}

inline void warn(std::string_view text) {
  launch::write_all(STDERR_FILENO, launch::own_line(diagnose::printable(text)));
}

// Returns the exit status that `work` gives, or says what it threw.
template <class Work>
int status_of(Work work) {
  try {
    return work();
  } catch (const std::exception& error) {
    warn(error.what());
    return could_not_do_it;
  }
}

}  // namespace mpimedic::cli
