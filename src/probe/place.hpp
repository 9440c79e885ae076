// A rank's MPI and surroundings, as its own process sees them.
#pragma once

#include "abi/loaded_libraries.hpp"
#include "record/probe_protocol.hpp"

namespace mpimedic::probe {

record::probe::Place describe_place(const abi::LoadedLibraries& libraries);

}  // namespace mpimedic::probe
