// A rank's MPI and surroundings, as its own process sees them.
#pragma once

#include "abi/loaded_libraries.hpp"
#include "record/message.hpp"

namespace mpimedic::probe {

// The `place` message.
record::Message describe_place(const abi::LoadedLibraries& libraries);

}  // namespace mpimedic::probe
