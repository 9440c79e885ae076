// How long this process's threads have run and have waited for a CPU, by the scheduler's own accounts.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <string>

#include "record/cpu_set.hpp"

namespace mpimedic::guard::usage {

class CpuMeter {
 public:
  // Of the program's threads that were ready to run for a tenth of the time or more.
  struct Reading {
    int threads = 0;
    std::string cpus;
    std::int64_t running_ns = 0, queued_ns = 0;
    int idle_cpus = 0;  // of the whole node
  };

  void start();
  // A thread's accounts end with it, so only those that a look has seen count.
  void look();
  Reading read(std::int64_t elapsed_ns) const;

 private:
  struct Times {
    std::int64_t running_ns = 0, queued_ns = 0;
  };
  struct Thread {
    Times first, last;
    record::CpuSet cpus;
  };

  std::map<pid_t, Thread> threads_;
  std::uint64_t first_idle_ticks_ = 0;
};

}  // namespace mpimedic::guard::usage
