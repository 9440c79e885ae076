// Without `run`, tells a stalled rank whether another rank of its launch still works on this node.
//
// Those that work take turns to hold a name among the kernel's abstract sockets, which needs no file and is
// gone with its holder. No data is sent. The name changes with the clock, so that the claim of a rank that
// has been stopped runs out.
#pragma once

#include <cstdint>

namespace mpimedic::guard::watch {

class NodeProgress {
 public:
  // A claim lasts longer than --hang-after.
  explicit NodeProgress(std::int64_t limit_ms);
  NodeProgress(const NodeProgress&) = delete;
  NodeProgress& operator=(const NodeProgress&) = delete;
  ~NodeProgress() { hold(-1); }

  // At every tick, since the holder may have withdrawn.
  void tick(bool is_working);
  bool is_claimed() const;

 private:
  std::int64_t current_period() const;
  void hold(int socket);

  std::int64_t period_ms_;
  std::int64_t period_;
  // After a suspension of the whole job, the others get the time to claim anew.
  std::int64_t trusted_from_ = 0;
  int socket_ = -1;
};

}  // namespace mpimedic::guard::watch
