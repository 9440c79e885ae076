// Runs a process so that nothing which it starts outlives it, or us.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "launch/system/posix.hpp"

namespace mpimedic::launch {

// A process between us and the child, which adopts the child's orphans. We cannot do that ourselves: we may
// have children that we did not start, such as a shell's `>(tee log)`, and we may be killed.
class Warden {
 public:
  // What becomes of them if the child exits by itself, and nobody has asked for an end.
  enum class Orphans : std::uint8_t { end, stay };

  // `start` runs in the child, with no signal blocked, and returns only an exit status. Processes get
  // SIGTERM, and SIGKILL after `grace`: a launcher needs time to end its ranks on other nodes. Parents go
  // before their children.
  Warden(const std::function<int()>& start, std::chrono::milliseconds grace, Orphans orphans = Orphans::end);
  Warden(const Warden&) = delete;
  Warden& operator=(const Warden&) = delete;
  ~Warden();

  // Readable once the child has ended.
  int descriptor() const { return ending_.get(); }

  // Returns at once.
  void ask_to_end() const;
  // Until all processes have ended. Gives the child's status as wait(2) does.
  int wait();

  // For looking at, not for signalling: an id may pass to another process at any time.
  std::vector<pid_t> descendants() const;

 private:
  Descriptor ending_;
  pid_t warden_ = -1;
  std::optional<int> status_;
};

}  // namespace mpimedic::launch
