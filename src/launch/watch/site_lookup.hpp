#pragma once

#include "diagnose/hang/position_text.hpp"

namespace mpimedic::launch {

// Turns "FILE+0xADDRESS" into a source line where this machine has the file, and remembers the answers.
diagnose::SiteLookup local_site_lookup();

}  // namespace mpimedic::launch
