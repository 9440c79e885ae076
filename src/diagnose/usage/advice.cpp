#include "diagnose/usage/advice.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "diagnose/causes.hpp"
#include "diagnose/usage/totals.hpp"
#include "diagnose/wording.hpp"
#include "record/cpu_set.hpp"
#include "record/size_text.hpp"

namespace mpimedic::diagnose {
namespace {

using enum Confidence;
using record::size_text;

// A shorter job is mostly its start, and has too few samples.
constexpr double least_seconds = 0.8;
// Shares of the job's time.
constexpr double notable_loss = 0.25, notable_transport_loss = 0.03;
constexpr double tight_memory = 0.9;

struct Advice {
  Finding finding;
  double weight = 0;  // the share of the time that is lost
};

Advice new_advice(std::string_view cause, Confidence confidence, RankSet ranks, std::string summary,
                  double weight, const std::vector<std::string>& evidence) {
  Advice advice{new_finding(cause, confidence, std::move(summary), std::move(ranks)), weight};
  for (const std::string& line : evidence) advice.finding.evidence.push_back({{}, 0, line});
  return advice;
}

// The others wait for that rank in MPI_Finalize.
double longest_time(const UsageFacts& facts) {
  double longest = 0;
  for (const auto& [rank, usage] : facts.ranks) longest = std::max(longest, usage.elapsed);
  return longest;
}

std::string loss_text(double share, const UsageFacts& facts) {
  return fmt::format("{} of the time ({})", percent(share), duration_text(share * longest_time(facts)));
}

// Ranks whose threads can run nowhere but on some CPUs.
struct Crowd {
  RankSet ranks;
  int threads = 0;
  double running = 0, queued = 0;
  record::CpuSet cpus{};

  double loss() const { return queued > 0 ? queued / (running + queued) : 0; }
};

std::vector<Crowd> crowds_on(const NodeRanks& node) {
  std::map<std::string_view, record::CpuSet> sets;
  for (const auto& [rank, usage] : node) {
    if (!sets.contains(usage->cpus)) sets.emplace(usage->cpus, record::parse_cpus(usage->cpus));
  }
  std::vector<Crowd> crowds;
  for (const auto& [text, cpus] : sets) {
    Crowd crowd{.ranks = {}, .cpus = cpus};
    for (const auto& [rank, usage] : node) {
      const record::CpuSet& own = sets.at(usage->cpus);
      if (own.none() || (own & ~cpus).any()) continue;
      crowd.ranks.insert(rank);
      crowd.threads += usage->threads;
      crowd.running += usage->running;
      crowd.queued += usage->queued;
    }
    if (std::cmp_greater(crowd.threads, cpus.count()) && crowd.loss() >= notable_loss)
      crowds.push_back(std::move(crowd));
  }
  return crowds;
}

// Threads that outnumber their CPUs must also have waited for them. Other jobs' processes are not ours to
// see.
std::optional<Advice> shared_cpus(const UsageFacts& facts) {
  RankSet all;
  Crowd worst;
  const RankUsage* on_worst = nullptr;
  for (const auto& [host, node] : by_node(facts)) {
    for (const Crowd& crowd : crowds_on(node)) {
      for (const int rank : crowd.ranks.members()) all.insert(rank);
      if (crowd.loss() > worst.loss()) worst = crowd, on_worst = node.begin()->second;
    }
  }
  if (on_worst == nullptr) return std::nullopt;
  const bool has_threads = std::cmp_greater(worst.threads, worst.ranks.size());
  const std::string who = has_threads
                              ? fmt::format("{} busy threads of {}", worst.threads, worst.ranks.phrase())
                              : worst.ranks.phrase();
  const int idle = on_worst->idle_cpus;
  // Where no CPU is idle, only time is lost in which a thread spins, and that cannot be seen.
  const double loss = idle > 0
                          ? std::min(worst.loss(), idle / (idle + static_cast<double>(worst.cpus.count())))
                          : worst.loss();
  const std::string cost =
      idle > 0
          ? fmt::format(" while {} of the node stood idle, which cost {} or more", idle,
                        loss_text(loss, facts))
          : fmt::format(". One that spins while it waits holds up the others, which may have cost up to {}",
                        loss_text(loss, facts));
  Advice advice = new_advice(
      cause::cpu_oversubscribed, idle > 0 ? certain : likely, all,
      fmt::format("{} shared {}{}", who, counted(worst.cpus.count(), "CPU"), cost), loss,
      {fmt::format(
          "on {} they were confined to CPU {}; together they ran for {}, and waited for a CPU for {}",
          on_worst->host, record::cpus_text(worst.cpus), duration_text(worst.running),
          duration_text(worst.queued))});
  advice.finding.signs = {has_threads ? "busy-threads" : "busy-ranks",
                          idle > 0 ? "idle-cpus" : "no-idle-cpus"};
  return advice;
}

std::optional<Advice> throttled(const UsageFacts& facts) {
  RankSet ranks;
  double running = 0, ready = 0;
  const RankUsage* example = nullptr;
  for (const auto& [rank, usage] : facts.ranks) {
    if (usage.cpu_quota <= 0 || usage.throttled_share < 0.5) continue;
    ranks.insert(rank);
    running += usage.running;
    ready += std::max(usage.threads, 1) * usage.elapsed;
    example = &usage;
  }
  const double loss = ready > 0 ? 1 - running / ready : 0;
  if (example == nullptr || loss < notable_loss) return std::nullopt;
  Advice advice = new_advice(
      cause::cpu_oversubscribed, certain, ranks,
      fmt::format("a cgroup allowed the ranks on {} the time of only {:g} CPUs, which cost up to {}",
                  example->host, example->cpu_quota, loss_text(loss, facts)),
      loss,
      {fmt::format("the kernel paused them in {} of the intervals over which it applies that quota",
                   percent(example->throttled_share))});
  advice.finding.signs = {"cpu-quota"};
  return advice;
}

// The two figures are roughly what TCP on the loopback interface costs more than shared memory.
std::optional<Advice> slow_transport(const UsageFacts& facts, bool within_nodes) {
  constexpr double seconds_per_segment = 15e-6, seconds_per_byte = 0.3e-9;
  const TcpTraffic traffic = tcp_traffic(facts, within_nodes);
  if (traffic.ranks.empty()) return std::nullopt;
  const std::vector<int> ranks = traffic.ranks.members();
  const auto has_faster = [&](int rank) { return !facts.ranks.at(rank).network_at_hand.empty(); };
  if (!within_nodes && !std::ranges::all_of(ranks, has_faster)) return std::nullopt;
  const double each = (seconds_per_segment * static_cast<double>(traffic.segments) +
                       seconds_per_byte * static_cast<double>(traffic.bytes)) /
                      static_cast<double>(ranks.size());
  const double loss =
      std::min(each, mean_of(facts, &RankUsage::in_mpi)) / mean_of(facts, &RankUsage::elapsed);
  if (loss < notable_transport_loss) return std::nullopt;
  Advice advice = new_advice(
      cause::slow_transport, likely, traffic.ranks,
      fmt::format("messages {}, which cost roughly {}",
                  within_nodes ? "within a node went by TCP and not by shared memory"
                               : "between nodes went by TCP, though the nodes have " +
                                     facts.ranks.at(ranks.front()).network_at_hand,
                  loss_text(loss, facts)),
      loss,
      {fmt::format("the ranks' busiest connections to each other, on {}, carried {} in {} segments",
                   traffic.interface, size_text(traffic.bytes), traffic.segments)});
  advice.finding.signs = {within_nodes ? "tcp-within-nodes" : "tcp-between-nodes"};
  return advice;
}

// The time that a rank has waited for a CPU is no work of its own.
double work_of(const RankUsage& usage) {
  const double queued =
      usage.threads > 0 && usage.elapsed > 0 ? usage.queued / usage.threads / usage.elapsed : 0;
  return (usage.elapsed - usage.in_mpi) * std::max(1 - queued, 0.0);
}

struct SlowPlace {
  std::string text{};
  bool is_whole_node = false;
};

SlowPlace place_of(const RankSet& slow, const UsageFacts& facts) {
  const std::map<std::string, NodeRanks> nodes = by_node(facts);
  if (nodes.size() == 1) return {};
  std::set<std::string> hosts;
  for (const int rank : slow.members()) hosts.insert(facts.ranks.at(rank).host);
  if (hosts.size() > 1) return {fmt::format("; they are on {} nodes", hosts.size())};
  const std::string& host = *hosts.begin();
  if (slow.size() < nodes.at(host).size())
    return {fmt::format("; {} on {}", slow.size() == 1 ? "it is" : "they are all", host)};
  return {fmt::format("; that is every rank on {}, so that node may be slow", host), true};
}

std::optional<Advice> load_imbalance(const UsageFacts& facts) {
  double most = 0, mean = 0;
  for (const auto& [rank, usage] : facts.ranks) {
    if (usage.has_mpi_threads) return std::nullopt;
    most = std::max(most, work_of(usage));
    mean += work_of(usage) / static_cast<double>(facts.ranks.size());
  }
  const double loss = (most - mean) / longest_time(facts);
  if (!facts.is_whole() || loss < notable_loss) return std::nullopt;
  RankSet slow;
  double of_slow = 0, of_others = 0;
  for (const auto& [rank, usage] : facts.ranks) {
    const bool is_slow = work_of(usage) > (most + mean) / 2;
    if (is_slow) slow.insert(rank);
    (is_slow ? of_slow : of_others) += usage.elapsed - usage.in_mpi;
  }
  const SlowPlace place = place_of(slow, facts);
  Advice advice = new_advice(
      cause::load_imbalance, likely, slow,
      fmt::format("the other ranks waited for {}, and spreading the work evenly would save up to {}{}",
                  slow.phrase(), loss_text(loss, facts), place.text),
      loss,
      {fmt::format("{} worked outside MPI for {}, and the others for {}", slow.phrase(),
                   duration_text(of_slow / static_cast<double>(slow.size())),
                   duration_text(of_others / static_cast<double>(facts.ranks.size() - slow.size())))});
  if (place.is_whole_node) advice.finding.signs = {"slow-node"};
  return advice;
}

// A GPU that no rank can see may be another job's.
std::optional<Advice> shared_gpu(const UsageFacts& facts) {
  for (const auto& [host, node] : by_node(facts)) {
    RankSet ranks;
    std::set<std::uint64_t> used;
    std::size_t visible = 0;
    for (const auto& [rank, usage] : node) {
      if (usage->gpus.empty()) continue;
      ranks.insert(rank);
      used.insert(usage->gpus.begin(), usage->gpus.end());
      visible = std::max<std::size_t>(visible, std::max(usage->visible_gpus, 0));
    }
    const std::size_t usable = std::min(ranks.size(), visible);
    if (used.size() >= usable) continue;
    const double loss = 1 - static_cast<double>(used.size()) / static_cast<double>(usable);
    Advice advice = new_advice(
        cause::gpu_binding, likely, ranks,
        fmt::format(
            "{} ranks on {} shared {} and left {} unused. If the GPU sets their pace, that cost up to {}",
            ranks.size(), host, counted(used.size(), "GPU"), visible - used.size(), loss_text(loss, facts)),
        loss, {fmt::format("the ranks could see {} GPUs there", visible)});
    advice.finding.signs = {"idle-gpus"};
    return advice;
  }
  return std::nullopt;
}

RankSet all_ranks(const UsageFacts& facts) {
  RankSet ranks;
  for (const auto& [rank, usage] : facts.ranks) ranks.insert(rank);
  return ranks;
}

std::optional<Advice> slow_staging(const UsageFacts& facts) {
  const double share = mean_of(facts, &RankUsage::staging) / mean_of(facts, &RankUsage::elapsed);
  if (share < notable_loss) return std::nullopt;
  return new_advice(cause::slow_staging, likely, all_ranks(facts),
                    "mpimedic's copies of GPU buffers took " + loss_text(share, facts), share,
                    {"that is the mean over the ranks; a GPU-aware MPI would have to move the data too"});
}

std::optional<Advice> memory_near_limit(const UsageFacts& facts) {
  // It costs no time, but the next run may die of it.
  constexpr double weight = 0.2;
  if (const MemoryUse use = tightest_memory(facts); use.share() >= tight_memory && !use.is_doubtful) {
    return new_advice(
        cause::memory_near_limit, likely, use.ranks,
        fmt::format("the ranks on {} used {} of the memory that they are allowed, so a slightly larger job "
                    "would be killed",
                    use.host, percent(use.share())),
        weight,
        {fmt::format("their peak was {}, and {} {}", size_text(use.peak),
                     use.is_of_cgroup ? "the job's cgroup allows" : "the node has", size_text(use.limit))});
  }
  for (const auto& [rank, usage] : facts.ranks) {
    const double share = usage.address_limit != 0 ? static_cast<double>(usage.address_peak) /
                                                        static_cast<double>(usage.address_limit)
                                                  : 0;
    if (share < tight_memory) continue;
    Advice advice = new_advice(
        cause::memory_near_limit, certain, {},
        fmt::format("a rank used {} of the address space that `ulimit -v` allows", percent(share)), weight,
        {fmt::format("its peak was {}, and the limit is {}", size_text(usage.address_peak),
                     size_text(usage.address_limit))});
    advice.finding.ranks.insert(rank);
    advice.finding.signs = {"address-limit"};
    return advice;
  }
  return std::nullopt;
}

std::optional<Advice> no_room(const UsageFacts& facts) {
  if (facts.failed_writes.empty()) return std::nullopt;
  const auto& [first_file, first] = *facts.failed_writes.begin();
  Advice advice =
      new_advice(cause::disk_full, certain, {},
                 fmt::format("a write to {} failed because {}, so that file may be incomplete", first_file,
                             first.over_quota ? "a quota was used up" : "its file system was full"),
                 2, {});
  for (const auto& [file, write] : facts.failed_writes) {
    for (const int rank : write.ranks.members()) advice.finding.ranks.insert(rank);
    advice.finding.evidence.push_back(
        {{},
         0,
         fmt::format("{}: {}{}", file, write.over_quota ? "Disk quota exceeded" : "No space left on device",
                     write.free_bytes ? ", with " + size_text(*write.free_bytes) + " free" : "")});
  }
  return advice;
}

}  // namespace

std::vector<Finding> advice_on(const UsageFacts& facts, const AdviceContext& context) {
  std::vector<Advice> all;
  const auto add = [&all](std::optional<Advice> answer) {
    if (answer) all.push_back(std::move(*answer));
    return answer.has_value();
  };
  add(no_room(facts));
  add(memory_near_limit(facts));
  if (longest_time(facts) >= least_seconds) {
    // A rank that lacks a CPU keeps the others waiting too.
    const bool lacks_cpus = add(throttled(facts)) || add(shared_cpus(facts));
    if (!lacks_cpus && !context.has_failed) add(load_imbalance(facts));
    if (!add(slow_transport(facts, false))) add(slow_transport(facts, true));
    add(shared_gpu(facts));
    if (context.mpi_might_copy) add(slow_staging(facts));
  }
  std::ranges::stable_sort(all, std::greater(), &Advice::weight);
  std::vector<Finding> findings;
  findings.reserve(all.size());
  for (Advice& advice : all) findings.push_back(std::move(advice.finding));
  return findings;
}

}  // namespace mpimedic::diagnose
