#pragma once

#include <cstdint>

namespace mpimedic::diagnose {

// Whose code a frame runs. The system's is that of language runtimes, which only do as they are told.
enum class Owner : std::uint8_t { program, system, mpi, guard, gpu_driver, unknown };

}  // namespace mpimedic::diagnose
