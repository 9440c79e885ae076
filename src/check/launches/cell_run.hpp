// Runs cells in as few launches as their deaths allow.
#pragma once

#include <memory>

#include "check/launches/survey.hpp"
#include "record/cells.hpp"
#include "record/events.hpp"

namespace mpimedic::check {

using record::Cell;
using record::Result;

struct Outcome {
  Result result = Result::not_tested;
  std::string detail{};
  std::vector<std::int64_t> nanoseconds{};      // of one exchange, for each of the cell's sizes
  std::shared_ptr<const std::string> output{};  // of the launch, for a cell that failed
  bool with_kernel = false;                     // in those times
  bool is_cut_short = false;  // it is right as far as it has run, which proves too little for a profile
  bool has_ended_launch = false;

  bool failed() const { return result > Result::ok; }
};

using Table = std::map<Cell, Outcome>;

struct CellRun {
  Table table;
  std::optional<Outcome> start_failure;  // MPI never started; no cell has run
  int world_size = 0;                    // as MPI has it

  std::string version;
  record::probe::Started library;               // rank 0's
  std::map<int, record::probe::GpuFacts> gpus;  // by rank
  std::map<int, int> cma_errors;                // by rank, where there is one
  bool cpu_reads_gpu = false;                   // device memory
  record::probe::Locks locks;
  std::map<std::string, record::event::Setup> keys;  // the guard's, by profile key

  Result result(const Cell& cell) const {
    return table.contains(cell) ? table.at(cell).result : Result::not_tested;
  }
  std::vector<Cell> failed_cells() const;
  // Of the GPUs that ranks have used; failing that, of the drivers that they have found.
  record::GpuVendors gpu_vendors() const;
};

struct RunOptions {
  Changes changes{};
  bool staged = false;
  bool tries_locks = false;
  bool needs_first = false;        // if the first cell fails, the others are not tested
  const CellRun* rival = nullptr;  // a cell that is no faster than there is cut short
};

// Told what is going on, in a few words.
using Progress = std::function<void(const std::string& phase, std::size_t done, std::size_t total)>;

class Prober {
 public:
  // The probe's files go into `directory`, which is made and removed.
  Prober(Launcher& launcher, const Survey& survey, std::string directory, bool thread_multiple,
         Progress progress);

  // For the launches from now on, in order.
  void try_gpus_of(std::vector<record::GpuVendor> vendors) { vendors_ = std::move(vendors); }

  CellRun run(const std::string& phase, const std::vector<Cell>& cells, const RunOptions& options = {});

 private:
  struct Attempt;
  Task task_for(const std::vector<Cell>& cells, const RunOptions& options, const Table& so_far) const;

  Launcher& launcher_;
  const Survey& survey_;
  std::string directory_;
  bool thread_multiple_;
  Progress progress_;
  std::vector<record::GpuVendor> vendors_;
  std::set<Cell> right_;  // on the setup as it is
};

}  // namespace mpimedic::check
