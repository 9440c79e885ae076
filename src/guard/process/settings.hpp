// The guard's settings, read from the environment at the first MPI call.
#pragma once

#include <cstddef>

#include "record/settings.hpp"

namespace mpimedic::guard {

struct Settings {
  record::GpuMode mode = record::GpuMode::automatic;
  std::size_t pinned_limit = record::default_pinned_limit;
  bool no_window_locks = false;
  bool quiet = false;
  bool under_run = false;  // a `mpimedic run` is reading the records
};

const Settings& settings();

}  // namespace mpimedic::guard
