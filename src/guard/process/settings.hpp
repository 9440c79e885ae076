// The guard's settings, read from the environment at the first MPI call.
#pragma once

#include <cstddef>
#include <cstdint>

#include "record/settings.hpp"

namespace mpimedic::guard {

struct Settings {
  record::GpuMode mode = record::GpuMode::automatic;
  std::size_t pinned_limit = record::default_pinned_limit;
  bool direct = true;
  std::size_t direct_from = 32 << 10;
  // Where two processes take turns on a GPU, a copy within it costs 150 microseconds more. Below this size,
  // two copies through host memory take less.
  std::size_t shared_gpu_ipc_from = 4 << 20;
  bool wait_for_gpu = false;
  bool no_window_locks = false;
  bool quiet = false;
  std::int64_t hang_after_ms = 0;  // 0 for no hang reports
  bool kill_on_hang = false;
  bool verify = false;
  bool fix = false;
  bool no_start_checks = false;
  bool call_sites = false;
  bool tell_setup = false;
  bool under_run = false;  // a `mpimedic run` is reading the records
  bool by_site = false;    // the user did not ask for the guard, so it stops no job
};

const Settings& settings();

}  // namespace mpimedic::guard
