// Our tables lag behind new launchers and know few plugins, so a launcher's own help speaks for other
// options.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "launch/line/grammar.hpp"

namespace mpimedic::launch {

// What `option` takes, by its entry in `help`. Nothing if it has none, or one that leaves a doubt.
std::optional<Takes> takes_in_help(std::string_view help, std::string_view option);

// The same by the help of the program `launcher`, which is asked once in a process.
// Nothing also if that help may be wrong, and the word after the option does not bear it out.
std::optional<Takes> ask_launcher(const Grammar& grammar, const std::string& launcher,
                                  std::string_view option, const std::string& next_word);

}  // namespace mpimedic::launch
