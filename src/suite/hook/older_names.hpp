// Gives a program a switch under the one name that it knows.
#pragma once

#include <string_view>

namespace mpimedic::suite::hook {

// `renaming` is "VARIABLE OLDER_VARIABLE LIBRARY SIGN,... NEWER_SIGN,...". The variable gets its older name
// if the executable, or a loaded library with LIBRARY in its name, holds a sign and no newer one. If both are
// set, the older is the test's own choice, and stays alone.
void use_known_name(std::string_view renaming);

}  // namespace mpimedic::suite::hook
