// The guard's settings, read from the environment at the first MPI call.
#pragma once

#include <cstddef>

#include "record/settings.hpp"

namespace mpimedic::guard {

struct Settings {
  record::GpuMode mode = record::GpuMode::automatic;
  std::size_t pinned_limit = record::default_pinned_limit;
  bool quiet = false;
  bool under_run = false;  // a `mpimedic run` is reading the records

  bool stages() const { return mode == record::GpuMode::automatic || mode == record::GpuMode::stage; }
};

const Settings& settings();

}  // namespace mpimedic::guard
