#include "launch/watch/job_usage.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "diagnose/causes.hpp"
#include "diagnose/usage/advice.hpp"
#include "diagnose/usage/totals.hpp"
#include "launch/watch/site_lookup.hpp"

namespace mpimedic::launch {
namespace {

using diagnose::Finding;
using diagnose::RankUsage;

double mean_in(const Launch& launch, double RankUsage::*member) {
  return diagnose::mean_of(launch.usage.facts(), member);
}

// A sweep gives the same for each of its launches.
template <class Key>
void add_news(std::vector<Finding> more, int launch, Key key, std::vector<Finding>& all) {
  for (Finding& finding : more) {
    finding.launch = launch;
    if (std::ranges::find(all, finding.*key, key) == all.end()) all.push_back(std::move(finding));
  }
}

std::vector<Finding> advice_for(const Launch& launch, record::GpuMode mode, bool has_failed) {
  const diagnose::JobFacts& facts = launch.fold.reported();
  // Only an MPI with GPU support could do better than direct copies, and `check` has had its say once calls
  // are passed through.
  const bool might_copy = record::stages(mode) && facts.native_ranks.empty() &&
                          (facts.gpu.staged_calls > 0 || facts.mpi_claims_gpu());
  std::vector<Finding> advice = diagnose::advice_on(launch.usage.facts(), {has_failed, might_copy});
  for (Finding& one : advice) {
    if (facts.mpi_claims_gpu()) one.signs.emplace_back("mpi-claims-gpu");
  }
  return advice;
}

}  // namespace

const Launch* main_launch(const Launches& launches) {
  const Launch* longest = nullptr;
  for (const Launch& launch : launches.all()) {
    if (counts_as_launch(launch) && (longest == nullptr || mean_in(launch, &RankUsage::elapsed) >=
                                                               mean_in(*longest, &RankUsage::elapsed)))
      longest = &launch;
  }
  return longest;
}

JobUsage usage_of(const Launches& launches, double wall_seconds, record::GpuMode mode, bool has_failed) {
  JobUsage usage{.line = "", .time = {wall_seconds}, .advice = {}, .verified = {}};
  const diagnose::SiteLookup look_up = local_site_lookup();
  const auto count = std::ranges::count_if(launches.all(), counts_as_launch);
  std::multimap<double, std::pair<int, const Launch*>, std::greater<>> longest_first;
  int number = 0;
  for (const Launch& launch : launches.all()) {
    const int own_number = counts_as_launch(launch) && count > 1 ? ++number : 0;
    longest_first.emplace(mean_in(launch, &RankUsage::elapsed), std::pair(own_number, &launch));
    add_news(launch.verified.findings(look_up), own_number, &Finding::summary, usage.verified);
    if (!counts_as_launch(launch) || launch.usage.facts().ranks.empty()) continue;
    usage.time.mpi = usage.time.mpi.value_or(0) + mean_in(launch, &RankUsage::in_mpi);
    usage.time.staging = usage.time.staging.value_or(0) + mean_in(launch, &RankUsage::staging);
  }
  for (const auto& [elapsed, numbered] : longest_first)
    add_news(advice_for(*numbered.second, mode, has_failed), numbered.first, &Finding::cause, usage.advice);
  std::ranges::stable_partition(usage.advice,
                                [](const Finding& one) { return one.cause == diagnose::cause::disk_full; });

  const Launch* main = main_launch(launches);
  if (main == nullptr || main->usage.facts().ranks.empty()) return usage;
  const bool has_copied = main->fold.reported().gpu.copied_calls() > 0;
  usage.line =
      count == 1
          ? diagnose::usage_text(main->usage.facts(), wall_seconds, has_copied)
          : fmt::format(
                "{} launches in {}, and the longest had {}", count, diagnose::duration_text(wall_seconds),
                diagnose::usage_text(main->usage.facts(), mean_in(*main, &RankUsage::elapsed), has_copied));
  return usage;
}

}  // namespace mpimedic::launch
