// What a rank's cgroups allow it, and how often they have stopped it for using too much processor time.
#pragma once

#include <sys/types.h>

#include <string>

#include "record/events.hpp"

namespace mpimedic::launch {

class AllowanceMeter {
 public:
  explicit AllowanceMeter(pid_t rank);

  // Since it was made.
  record::event::Allowance read() const;

 private:
  pid_t rank_;
  std::string statistics_;  // the file of the cgroup with the smallest quota, if any has one
  record::event::Allowance start_;
};

}  // namespace mpimedic::launch
