// The guard's settings, read from the environment at the first MPI call.
#pragma once

#include <cstddef>
#include <cstdint>

#include "record/settings.hpp"

namespace mpimedic::guard {

struct Settings {
  record::GpuMode mode = record::GpuMode::automatic;
  std::size_t pinned_limit = record::default_pinned_limit;
  bool no_window_locks = false;
  bool quiet = false;
  std::int64_t hang_after_ms = 0;  // 0 for no hang reports
  bool kill_on_hang = false;
  bool fix = false;
  bool no_start_checks = false;
  bool call_sites = false;
  bool tell_setup = false;
  bool under_run = false;  // a `mpimedic run` is reading the records
};

const Settings& settings();

}  // namespace mpimedic::guard
