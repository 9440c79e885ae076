// The first launch: which MPI each rank's program loads, and where the rank stands.
#pragma once

#include <map>
#include <set>

#include "check/launches/launcher.hpp"
#include "diagnose/rank_set.hpp"
#include "record/gpu_vendor.hpp"

namespace mpimedic::check {

struct Node {
  std::string host;
  std::vector<int> ranks;
};

struct Survey {
  // By rank. Empty unless every rank has sent one.
  std::map<int, Place> places;
  std::vector<Node> nodes;

  // Otherwise what went wrong.
  bool ranks_started = false;
  std::optional<record::probe::Missed> missed;
  Launched launched;

  const Place& first() const { return places.begin()->second; }
  int size() const { return static_cast<int>(places.size()); }
  bool has_pairs_on_a_node() const { return nodes.size() < places.size(); }

  // The variables that rank 0's program has, of those that shape a rank.
  std::map<std::string, std::string> variables() const;
  // The ranks, by the value that `of` finds in their place.
  std::map<std::string, diagnose::RankSet> ranks_by(const std::function<std::string(const Place&)>& of) const;

  // The vendors whose GPUs to try, in order: the program's if it shows any, and else all, the likeliest
  // first.
  std::vector<record::GpuVendor> gpu_candidates(record::GpuVendors preferred) const;

  // Adds to a task all that makes the probe load the program's libraries, with its variables and limits.
  void imitate_program(Task& task) const;
};

Survey survey_ranks(Launcher& launcher);

// The soft limit in a place, or the hard one. record::probe::unlimited for none.
std::int64_t limit_in(const Place& place, std::string_view name, bool hard = false);

}  // namespace mpimedic::check
