#include "diagnose/usage/totals.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <unordered_map>

#include "diagnose/printable.hpp"
#include "diagnose/wording.hpp"
#include "record/size_text.hpp"

namespace mpimedic::diagnose {
namespace {

// Transports also use TCP to find each other, and to see that a peer is alive.
constexpr std::uint64_t least_segments = 40;
// With fewer, a share says nothing.
constexpr std::uint64_t least_samples = 15;

MemoryUse memory_of(const std::string& host, const NodeRanks& ranks) {
  MemoryUse use{host, {}};
  std::uint64_t shared = 0;
  for (const auto& [rank, usage] : ranks) {
    use.ranks.insert(rank);
    use.peak += usage->peak - std::min(usage->peak, usage->shared);
    shared = std::max(shared, usage->shared);
  }
  use.peak += shared;
  const RankUsage& first = *ranks.begin()->second;
  use.is_of_cgroup = first.cgroup_limit != 0 && first.cgroup_limit < first.node_memory;
  use.limit = use.is_of_cgroup ? first.cgroup_limit : first.node_memory;
  // The ranks may have had their peaks at different times, or each a cgroup of its own.
  std::uint64_t charged = 0;
  for (const auto& [rank, usage] : ranks) charged = std::max(charged, usage->cgroup_peak);
  if (use.is_of_cgroup && charged != 0) use.peak = std::min(use.peak, charged);
  // Shared pages must have been counted twice.
  use.is_doubtful = use.peak > use.limit;
  use.peak = std::min(use.peak, use.limit);
  return use;
}

std::string mpi_share_text(const UsageFacts& facts) {
  const auto share = [](const auto& entry) { return entry.second.mpi_share(); };
  const auto [least, most] = std::ranges::minmax_element(facts.ranks, {}, share);
  std::string mean =
      percent(mean_of(facts, &RankUsage::in_mpi) / mean_of(facts, &RankUsage::elapsed)) + " in MPI";
  if (facts.ranks.size() == 1) return mean;
  return fmt::format("{} (from {} on rank {} to {} on rank {})", mean, percent(share(*least)), least->first,
                     percent(share(*most)), most->first);
}

std::string transport_text(const UsageFacts& facts) {
  const std::size_t nodes = by_node(facts).size();
  std::string within = facts.ranks.size() == nodes             ? ""
                       : tcp_traffic(facts, true).segments > 0 ? "TCP"
                                                               : "shared memory";
  if (nodes == 1) return within;
  const TcpTraffic tcp = tcp_traffic(facts, false);
  const std::string between =
      tcp.segments > 0 ? "TCP on " + tcp.interface : facts.ranks.begin()->second.network;
  if (between.empty()) return within.empty() ? "" : within + " within nodes";
  return within.empty() ? between : fmt::format("{} within nodes and {} between them", within, between);
}

}  // namespace

std::map<std::string, NodeRanks> by_node(const UsageFacts& facts) {
  std::map<std::string, NodeRanks> nodes;
  for (const auto& [rank, usage] : facts.ranks) nodes[usage.host][rank] = &usage;
  return nodes;
}

double mean_of(const UsageFacts& facts, double RankUsage::*member) {
  double sum = 0;
  for (const auto& [rank, usage] : facts.ranks) sum += usage.*member;
  return facts.ranks.empty() ? 0 : sum / static_cast<double>(facts.ranks.size());
}

MemoryUse tightest_memory(const UsageFacts& facts) {
  MemoryUse tightest;
  for (const auto& [host, ranks] : by_node(facts)) {
    if (MemoryUse use = memory_of(host, ranks); use.share() >= tightest.share()) tightest = std::move(use);
  }
  return tightest;
}

TcpTraffic tcp_traffic(const UsageFacts& facts, bool within_nodes) {
  struct End {
    int rank;
    const RankUsage::Connection* connection;
  };
  TcpTraffic traffic;
  // Every node has the same loopback address.
  std::unordered_map<std::uint64_t, std::vector<End>> ends;
  for (const auto& [rank, usage] : facts.ranks) {
    for (const RankUsage::Connection& connection : usage.tcp) {
      const std::uint64_t salt = connection.interface == "lo" ? std::hash<std::string>()(usage.host) : 0;
      ends[connection.id ^ salt].push_back({rank, &connection});
    }
  }
  for (const auto& [id, both] : ends) {
    if (both.size() != 2 || both[0].rank == both[1].rank ||
        both[0].connection->segments + both[1].connection->segments < least_segments ||
        (facts.ranks.at(both[0].rank).host == facts.ranks.at(both[1].rank).host) != within_nodes)
      continue;
    for (const End& end : both) {
      traffic.ranks.insert(end.rank);
      traffic.segments += end.connection->segments;
      traffic.bytes += end.connection->bytes;
      traffic.interface = std::max(traffic.interface, end.connection->interface);
    }
  }
  return traffic;
}

std::string percent(double share) { return fmt::format("{:.0f}%", 100 * std::clamp(share, 0.0, 1.0)); }

std::string duration_text(double seconds) {
  constexpr std::int64_t minute = 60, hour = 3600;
  if (seconds < 100) return fmt::format("{:.{}f} s", seconds, seconds < 1 ? 2 : 1);
  const auto whole = static_cast<std::int64_t>(std::min(seconds, 1e15));
  return whole < hour ? fmt::format("{} min {} s", whole / minute, whole % minute)
                      : fmt::format("{} h {} min", whole / hour, whole % hour / minute);
}

std::string usage_text(const UsageFacts& facts, double wall_seconds, bool has_copied) {
  const std::size_t nodes = by_node(facts).size();
  std::vector<std::string> clauses{
      fmt::format("{}{} on {} for {}", facts.is_whole() ? "" : fmt::format("{} of ", facts.ranks.size()),
                  counted(std::max<std::size_t>(facts.size, facts.ranks.size()), "rank"),
                  counted(nodes, "node"), duration_text(wall_seconds))};
  const RankUsage& first = facts.ranks.begin()->second;
  if (first.samples >= least_samples && mean_of(facts, &RankUsage::elapsed) > 0) {
    clauses.push_back(mpi_share_text(facts));
    if (has_copied)
      clauses.push_back(duration_text(mean_of(facts, &RankUsage::staging)) + " staging GPU buffers");
  }
  if (const MemoryUse memory = tightest_memory(facts); memory.limit != 0) {
    clauses.push_back(fmt::format("peak memory {} of {}{}", record::size_text(memory.peak),
                                  record::size_text(memory.limit), nodes > 1 ? " on " + memory.host : ""));
  }
  if (const std::string transport = transport_text(facts); !transport.empty())
    clauses.push_back("messages by " + transport);
  return printable(fmt::format("{}", fmt::join(clauses, "; ")));
}

}  // namespace mpimedic::diagnose
