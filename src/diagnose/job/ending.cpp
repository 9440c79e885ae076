#include "diagnose/job/ending.hpp"

#include <fmt/core.h>

#include <csignal>
#include <cstring>

#include "record/size_text.hpp"

namespace mpimedic::diagnose {
namespace {

using record::size_text;

// Live evidence has no file.
constexpr const char* source = "";

std::string memory_text(const RankEnding& ending) {
  std::string text = fmt::format("on {} the rank had used up to {}", ending.host, size_text(ending.rss));
  if (ending.limit == 0) return text;
  text += fmt::format("; its cgroup's limit is {}", size_text(ending.limit));
  return ending.peak == 0 ? text : fmt::format("{}, with a peak use of {}", text, size_text(ending.peak));
}

Finding out_of_memory(const RankEnding& ending) {
  // The peak may be that of an earlier process, so it can only show that the limit was not the reason.
  const bool at_limit =
      ending.limit != 0 && (ending.peak == 0 || ending.peak >= ending.limit - ending.limit / 20);
  Finding finding;
  finding.cause = cause::out_of_memory;
  finding.confidence = ending.signal == SIGKILL ? Confidence::certain : Confidence::likely;
  finding.summary =
      fmt::format("the kernel killed {} because {}",
                  ending.signal == SIGKILL ? "the rank" : "a process of the rank's script",
                  at_limit ? fmt::format("the memory limit of {} was reached", size_text(ending.limit))
                           : "memory ran out on the node, or in an outer cgroup");
  finding.evidence.push_back(
      {source, 0,
       fmt::format("the rank {}, just as the kernel counted an out-of-memory kill in its cgroup",
                   ending_text(ending))});
  return finding;
}

Finding killed(const RankEnding& ending) {
  Finding finding;
  finding.cause = cause::killed;
  finding.confidence = Confidence::possible;
  finding.summary = ending.oom ? "something sent the rank SIGKILL, and its cgroup counted no out-of-memory "
                                 "kill: a user, a scheduler, a watchdog or a hard limit on CPU time"
                               : "something sent the rank SIGKILL: the kernel's out-of-memory killer, a user "
                                 "or a scheduler; no memory cgroup could be read to tell";
  finding.confirm = ending.oom ? "ulimit -H -t inside the job, and the scheduler's record of the job"
                               : fmt::format("dmesg -T | grep -i 'killed process' on {}", ending.host);
  return finding;
}

}  // namespace

std::string ending_text(const RankEnding& ending) {
  if (ending.signal == 0) return fmt::format("exited with status {}", ending.status);
  return fmt::format("died of signal {} ({})", ending.signal, strsignal(ending.signal));
}

std::optional<Finding> kill_finding(const RankEnding& ending) {
  const bool for_memory = ending.oom.value_or(false);
  if (!for_memory && (ending.signal != SIGKILL || ending.told != 0)) return std::nullopt;
  Finding finding = for_memory ? out_of_memory(ending) : killed(ending);
  finding.ranks.insert(ending.rank);
  finding.evidence.push_back({source, 0, memory_text(ending)});
  return finding;
}

}  // namespace mpimedic::diagnose
