// From failures to findings with fixes that have been tried.
#pragma once

#include "check/checkup.hpp"
#include "check/search/search.hpp"
#include "launch/watch/adviser.hpp"

namespace mpimedic::check {

// Each method adds to the checkup's findings and lines to paste.
class Treatment {
 public:
  Treatment(Checkup& checkup, Launcher& launcher, launch::Adviser& adviser)
      : checkup_(checkup), launcher_(launcher), adviser_(adviser) {}

  // The ranks did not get to MPI. Throws a launch::Failure if nothing tells why.
  void treat_launch();
  void treat_start(Prober& prober);
  // `table` holds the host cells, those of `--io` too.
  void treat_host_cells(Prober& prober, const Table& table);
  // After the cells have run under the guard.
  void treat_gpu_cells(Prober& prober);

  // With what the rules have found in the output of a failure.
  Circumstances circumstances(const std::vector<diagnose::Finding>& in_output = {}) const;

 private:
  std::vector<diagnose::Finding> findings_in(const std::string& output);
  diagnose::Finding explain(const std::vector<diagnose::Finding>& in_output, const Cure* cure,
                            const std::string& what_failed);
  // If the surroundings point to this cause, it comes before what the output shows.
  void prefer_suspicion(std::string_view cause, std::vector<diagnose::Finding>& in_output) const;
  bool is_overruled(const Change& change) const;
  void add_fix(diagnose::Finding& finding, const Changes& changes, const std::string& reach = "");
  void add(diagnose::Finding finding);
  static void doubt_failure(diagnose::Finding& finding);
  static void doubt_timeout(diagnose::Finding& finding, diagnose::Confidence at_best);
  static Rerun rerun_with(Prober& prober);
  void add_failed_attempts(diagnose::Finding& finding, const std::vector<Changes>& in_vain);

  Checkup& checkup_;
  Launcher& launcher_;
  launch::Adviser& adviser_;
  std::ptrdiff_t failures_ = 0;  // the findings that this has added
};

}  // namespace mpimedic::check
