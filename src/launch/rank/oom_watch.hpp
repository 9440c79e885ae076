// Tells whether it was the kernel's out-of-memory killer that ended a child process.
//
// The kernel only counts such kills, and for a whole cgroup. So the count is looked at often, and a rise that
// the child has outlived is put down to another process.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <optional>

#include "launch/process/job_process.hpp"
#include "launch/system/memory_cgroup.hpp"

namespace mpimedic::launch {

class OomWatch {
 public:
  // Before the child starts.
  OomWatch();

  // Waits for the child's end, and looks meanwhile.
  Ending wait(JobProcess& child);

  // Nothing if the count cannot be read.
  std::optional<bool> explains(const Ending& ending) const;

  MemoryCgroup::Use use() const { return cgroup_ ? cgroup_->use() : MemoryCgroup::Use{}; }

 private:
  using Clock = std::chrono::steady_clock;

  void watch(std::optional<MemoryCgroup> cgroup);
  void follow(pid_t child);
  void look(pid_t child);

  std::optional<MemoryCgroup> cgroup_;
  std::optional<std::uint64_t> others_kills_;
  std::optional<Clock::time_point> last_rise_;
};

}  // namespace mpimedic::launch
