// All that one `check` has found out.
#pragma once

#include "check/launches/cell_run.hpp"
#include "check/launches/installation.hpp"
#include "diagnose/finding.hpp"
#include "diagnose/rules/rules.hpp"

namespace mpimedic::check {

// One setting of `--io`.
struct IoTrial {
  Changes changes;
  CellRun run;
};

// The bytes that each rank moves in a trial.
inline constexpr std::size_t io_trial_bytes = std::size_t{4} << 20;

struct Checkup {
  TimeLimits limits;
  bool has_program = false;
  Installation launcher;  // the path is empty for a bare program
  std::string launcher_kind;
  Installation on_path;

  Survey survey;
  diagnose::Setup setup;
  std::string mpi_name;  // "Open MPI 4.1.4"

  std::optional<record::GpuVendor> gpu_vendor;  // nothing if no rank has a driver, and nobody has named one

  CellRun native;
  CellRun staged;
  std::set<Cell> passed_through;  // for at least one of the cell's sizes
  std::vector<std::string> profiles;

  std::string io_directory;
  std::vector<IoTrial> io_trials;

  std::vector<diagnose::Finding> findings;  // best first
  std::vector<std::string> notes;
  std::vector<std::string> lines_to_paste;
  std::set<std::string> set_in_vain;  // the variables of remedies that did not help
  bool guard_is_verified = false;
  int launches = 0;

  record::GpuVendor vendor() const { return gpu_vendor.value_or(record::GpuVendor::nvidia); }
  std::string library() const { return survey.places.empty() ? "" : survey.first().mpi_library(); }
};

}  // namespace mpimedic::check
