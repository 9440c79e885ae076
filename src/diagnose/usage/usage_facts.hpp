// What the ranks of one launch have used, by their own accounts.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "diagnose/rank_set.hpp"

namespace mpimedic::diagnose {

// record/events.hpp explains these. Times are seconds, and sizes bytes.
struct RankUsage {
  struct Connection {
    std::uint64_t id = 0, segments = 0, bytes = 0;
    std::string interface {};
  };

  std::string host{};
  std::uint64_t samples = 0;
  double elapsed = 0, in_mpi = 0, staging = 0;
  bool has_mpi_threads = false;

  int threads = 0;
  std::string cpus{};
  double running = 0, queued = 0;
  int idle_cpus = 0;
  double cpu_quota = 0, throttled_share = 0;

  std::uint64_t peak = 0, shared = 0, node_memory = 0;
  std::uint64_t address_peak = 0, address_limit = 0;
  std::uint64_t cgroup_limit = 0, cgroup_peak = 0;

  std::vector<Connection> tcp{};
  std::string network{}, network_at_hand{};
  std::vector<std::uint64_t> gpus{};
  int visible_gpus = 0;

  double mpi_share() const { return elapsed > 0 ? in_mpi / elapsed : 0; }
};

struct FailedWrite {
  RankSet ranks;
  bool over_quota = false;
  std::optional<std::uint64_t> free_bytes;
};

struct UsageFacts {
  int size = 0;  // of the launch
  std::map<int, RankUsage> ranks;
  std::map<std::string, FailedWrite> failed_writes;  // by their files

  bool is_whole() const { return !ranks.empty() && std::ssize(ranks) >= size; }
};

}  // namespace mpimedic::diagnose
