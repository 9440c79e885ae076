// Runs a cell on all ranks: each size is timed, and its data compared with each mix of memory.
#pragma once

#include <functional>
#include <set>

#include "probe/exchange.hpp"
#include "probe/page_kernel.hpp"
#include "probe/topology.hpp"

namespace mpimedic::probe {

struct Verdict {
  record::Result result = record::Result::ok;
  std::string detail{};                     // on the first rank that has this result, and empty elsewhere
  std::vector<std::int64_t> nanoseconds{};  // of one exchange, for each size
  bool with_kernel = false;                 // in those times
  bool is_cut_short = false;                // it has not run all that a profile relies on
};

class CellRunner {
 public:
  // `beat` is called before each piece of work that should end within the time limit.
  CellRunner(const Topology& topology, const Buffers& buffers, const PageKernel& kernel,
             const record::probe::Task& task, bool large_counts, std::function<void()> beat);

  // Collective over the world, and all ranks get the same result. Throws what MPI or the driver refuse.
  // A cell that takes `to_beat` nanoseconds or more will not be passed through, unless that is 0.
  Verdict run(const record::Cell& cell, std::int64_t to_beat);

 private:
  struct Trial {
    int variant;
    record::Memory from, to;
  };

  bool exists_everywhere(record::Memory memory) const;
  bool takes_part(const record::Cell& cell) const;
  Exchange next_exchange(const record::Cell& cell, std::size_t bytes, int variant);
  bool is_proof(const record::Cell& cell) const;
  std::vector<record::Memory> partners_of(const record::Cell& cell) const;
  void add_mixes(const record::Cell& cell, std::vector<Trial>& trials) const;
  void add_variants(const record::Cell& cell, std::size_t bytes, std::vector<Trial>& trials) const;
  Verdict compare_others(const record::Cell& cell, std::size_t bytes);
  Verdict compare(const record::Cell& cell, std::size_t bytes, const Trial& trial);
  std::int64_t time(const record::Cell& cell, std::size_t bytes);
  bool is_timed_with_kernel(const record::Cell& cell) const;
  bool is_slow(std::size_t bytes, std::int64_t nanoseconds) const;
  Verdict foresee_timeout(const record::Cell& cell, std::size_t bytes, std::int64_t nanoseconds);
  Verdict agreed(Verdict own) const;
  double largest(double own) const;

  const Topology& topology_;
  const Buffers& buffers_;
  const PageKernel& kernel_;
  std::string directory_;
  double limit_ns_;    // of one exchange
  bool large_counts_;  // the _c forms are run as well
  bool is_staged_;
  bool all_have_kernel_;
  std::set<record::Cell> right_;  // in this launch or an earlier one
  std::function<void()> beat_;
  std::size_t rounds_ = 0;  // also those that this rank has sat out
};

}  // namespace mpimedic::probe
