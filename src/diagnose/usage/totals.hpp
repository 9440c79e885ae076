// What the summary and the advice both need to know of a whole launch.
#pragma once

#include <string>

#include "diagnose/usage/usage_facts.hpp"

namespace mpimedic::diagnose {

using NodeRanks = std::map<int, const RankUsage*>;
std::map<std::string, NodeRanks> by_node(const UsageFacts& facts);

// Over the ranks that have reported; 0 if none has.
double mean_of(const UsageFacts& facts, double RankUsage::*member);

// Of the node that came closest to its limit.
struct MemoryUse {
  std::string host;
  RankSet ranks;
  std::uint64_t peak = 0, limit = 0;
  bool is_of_cgroup = false;
  bool is_doubtful = false;

  double share() const { return limit > 0 ? static_cast<double>(peak) / static_cast<double>(limit) : 0; }
};
MemoryUse tightest_memory(const UsageFacts& facts);

// Over connections whose both ends are ranks. So the launcher's own, and those to a database, are left out.
struct TcpTraffic {
  RankSet ranks;
  std::uint64_t segments = 0, bytes = 0;
  std::string interface;
};
TcpTraffic tcp_traffic(const UsageFacts& facts, bool within_nodes);

// "41%"
std::string percent(double share);
// "0.42 s", "15.2 s", "12 min 5 s" or "3 h 20 min"
std::string duration_text(double seconds);

// "4 ranks on 2 nodes for 15.2 s; 41% in MPI (...); ...". Some rank must have reported.
std::string usage_text(const UsageFacts& facts, double wall_seconds, bool has_copied);

}  // namespace mpimedic::diagnose
