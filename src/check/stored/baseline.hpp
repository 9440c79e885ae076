// `--compare`: what has become worse since a saved check.
#pragma once

#include "check/checkup.hpp"

namespace mpimedic::check {

struct Baseline {
  std::string file;
  std::string mpi;                                // its name and library
  Table table;                                    // with the time of each cell's largest size alone
  std::optional<record::GpuVendor> gpu_vendor{};  // nothing if no cell was right on a GPU
};

// The cells of this check that answer to the baseline's: not those of another vendor's GPU.
Table comparable_cells(const Baseline& baseline, const Checkup& checkup);

std::vector<Cell> slower_cells(const Baseline& baseline, const Table& table);

std::vector<diagnose::Finding> regressions(const Baseline& baseline, const Checkup& checkup);

}  // namespace mpimedic::check
