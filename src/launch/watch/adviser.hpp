// The rules, for a live job. They are read only once there is something to explain.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "diagnose/finding.hpp"
#include "diagnose/job/live_clues.hpp"
#include "diagnose/log/analysis.hpp"
#include "diagnose/rules/rules.hpp"
#include "launch/watch/surroundings.hpp"
#include "record/gpu_vendor.hpp"

namespace mpimedic::launch {

class Adviser {
 public:
  // Rules that the user names are read at once, and a mistake in them is a Failure. A mistake in the site's
  // must not cost a job its diagnosis, so it is told and the built-in rules are used alone.
  explicit Adviser(const std::vector<std::string>& users_rules = {});

  // From the library's version text or path.
  void learn_mpi(std::string_view text);
  // What a job's output tells comes after those in use, and before those at hand and those of this node.
  void learn_gpus(record::GpuVendors in_use, record::GpuVendors at_hand = {});
  // The guard has failed its self-test, so staging is no fix.
  void learn_that_staging_fails();
  // Of the job that `run` is running.
  void learn_surroundings(Surroundings surroundings) { surroundings_ = std::move(surroundings); }

  // Reads a failed job's output as a log.
  std::vector<diagnose::Finding> findings_in(std::string_view output, const diagnose::LiveClues& live = {});
  // Whether that shows by itself that something has failed, and why.
  bool tells_of_failure(std::string_view output);

  // Adds the fixes, and how to make sure.
  void complete(diagnose::Finding& finding);

  // Lines for standard error. The findings must be complete.
  std::string text_of(const std::vector<diagnose::Finding>& findings);

  const diagnose::Rules& rules();
  const diagnose::Setup& setup();

 private:
  diagnose::Diagnosis analyse(std::string_view output, diagnose::AnalysisOptions options);

  std::optional<diagnose::Rules> rules_;
  std::optional<diagnose::Setup> setup_;
  std::optional<Surroundings> surroundings_;
  std::string mpi_text_;
  record::GpuVendors gpus_in_use_, gpus_at_hand_;
  bool staging_fails_ = false;
  std::string complaint_;
};

}  // namespace mpimedic::launch
