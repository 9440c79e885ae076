#include "launch/watch/usage_fold.hpp"

#include <algorithm>

namespace mpimedic::launch {
namespace {

constexpr std::size_t most_variables = 500, most_failed_writes = 8;

double seconds_in(std::uint64_t microseconds) { return static_cast<double>(microseconds) / 1e6; }

diagnose::RankUsage usage_in(const event::Usage& told) {
  diagnose::RankUsage usage{.host = std::string(told.host),
                            .samples = told.samples,
                            .elapsed = seconds_in(told.elapsed_us),
                            .in_mpi = seconds_in(std::min(told.mpi_us, told.elapsed_us)),
                            .staging = seconds_in(told.staging_us),
                            .has_mpi_threads = told.mpi_threads,
                            .threads = std::clamp(told.threads, 0, 1 << 12),
                            .cpus = std::string(told.cpus),
                            .running = seconds_in(told.running_us),
                            .queued = seconds_in(told.queued_us),
                            .idle_cpus = told.idle_cpus,
                            .peak = told.peak,
                            .shared = told.shared,
                            .node_memory = told.node_memory,
                            .address_peak = told.address_peak,
                            .address_limit = told.address_limit,
                            .network = std::string(told.network),
                            .network_at_hand = std::string(told.network_at_hand),
                            .gpus = told.gpu,
                            .visible_gpus = told.visible_gpus};
  record::read_items(told.tcp, [&](const event::Connection& one) {
    usage.tcp.push_back({one.id, one.segments, one.bytes, std::string(one.interface)});
  });
  return usage;
}

}  // namespace

void RankSetup::set_limits(const std::vector<std::string>& assignments) {
  limits.clear();
  for (const std::string& limit : assignments) {
    const auto [name, value] = record::assignment_in(limit);
    limits.emplace(name, value);
  }
}

void UsageFold::add(const RankRecord& record) {
  add_setup(record);
  if (const auto told = record.as<event::Usage>(); told && record.rank >= 0)
    facts_.ranks[record.rank] = usage_in(*told);
  if (const auto allowance = record.as<event::Allowance>(); allowance && facts_.ranks.contains(record.rank)) {
    diagnose::RankUsage& usage = facts_.ranks.at(record.rank);
    usage.cgroup_limit = allowance->memory_limit;
    usage.cgroup_peak = allowance->memory_peak;
    usage.cpu_quota = static_cast<double>(allowance->millicpus) / 1000;
    usage.throttled_share = static_cast<double>(allowance->throttled_periods) /
                            static_cast<double>(std::max<std::uint64_t>(allowance->periods, 1));
  }
  if (const auto full = record.as<event::NoRoom>()) {
    // Each rank may have a file of its own.
    auto& all = facts_.failed_writes;
    const std::string file(full->text);
    const bool has_room = all.size() < most_failed_writes || all.contains(file);
    diagnose::FailedWrite& write =
        has_room ? all.try_emplace(file, diagnose::FailedWrite{{}, full->quota, full->free}).first->second
                 : all.begin()->second;
    write.ranks.insert(record.rank);
  }
}

void UsageFold::add_setup(const RankRecord& record) {
  if (const auto attach = record.as<event::Attach>()) {
    facts_.size = std::max(facts_.size, attach->size);
    if (!attach->cpus.empty()) setup_.ranks_by_cpus[std::string(attach->cpus)].insert(record.rank);
    setup_.hosts.emplace(attach->who.host);
  }
  if (const auto variable = record.as<event::Variable>();
      variable && setup_.variables.size() < most_variables)
    setup_.variables[variable->name] = variable->text;
  if (const auto limits = record.as<event::Limits>()) setup_.set_limits(limits->limit);
}

}  // namespace mpimedic::launch
