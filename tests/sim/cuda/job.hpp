// What the processes of one job know together of the devices.
#pragma once

#include <sys/types.h>

#include <atomic>

#include "../core/timeline.hpp"
#include "../cuda_types.hpp"

namespace sim {

// All zero at first.
struct Job {
  std::atomic<pid_t> last_compute_user[kMaxDevices];
  Timeline timeline;  // not mapped unless the cost model is on

  // Notes a use of the compute engine by this process. True if another process used it last.
  bool take_compute_engine(CUdevice device);
};

// The job in an empty file, or in one that this has been called on alike. Null for any other file.
Job* job_in_file(const char* path, bool with_timeline);

}  // namespace sim
