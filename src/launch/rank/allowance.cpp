#include "launch/rank/allowance.hpp"

#include <sstream>

#include "launch/system/memory_cgroup.hpp"
#include "record/processes.hpp"

namespace mpimedic::launch {
namespace {

// 0 for no quota, which is written as "max" or -1.
std::uint64_t millicpus_in(const std::string& directory, int version) {
  std::istringstream words(version == 1 ? record::read_file(directory + "/cpu.cfs_quota_us") +
                                              record::read_file(directory + "/cpu.cfs_period_us")
                                        : record::read_file(directory + "/cpu.max"));
  std::int64_t quota = 0, period = 0;
  words >> quota >> period;
  return quota > 0 && period > 0 ? 1000 * quota / period : 0;
}

}  // namespace

AllowanceMeter::AllowanceMeter(pid_t rank) : rank_(rank) {
  const std::optional<Cgroup> cgroup = Cgroup::find("cpu", record::process_directory(rank) + "/cgroup");
  if (!cgroup) return;
  for (const std::string& directory : cgroup->lineage()) {
    const std::uint64_t quota = millicpus_in(directory, cgroup->version);
    if (quota == 0 || (start_.millicpus != 0 && quota > start_.millicpus)) continue;
    start_.millicpus = quota;
    statistics_ = directory + "/cpu.stat";
  }
  const std::string counts = record::read_file(statistics_);
  start_.periods = record::number_named(counts, "nr_periods ");
  start_.throttled_periods = record::number_named(counts, "nr_throttled ");
}

record::event::Allowance AllowanceMeter::read() const {
  const std::optional<MemoryCgroup> memory = MemoryCgroup::of(rank_);
  const MemoryCgroup::Use use = memory ? memory->use() : MemoryCgroup::Use();
  const std::string counts = record::read_file(statistics_);
  const auto since_start = [&counts](std::string_view key, std::uint64_t start) {
    return std::max(record::number_named(counts, key), start) - start;
  };
  return {use.limit, use.peak, start_.millicpus, since_start("nr_periods ", start_.periods),
          since_start("nr_throttled ", start_.throttled_periods)};
}

}  // namespace mpimedic::launch
