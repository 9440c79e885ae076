#include "guard/watch/node_progress.hpp"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cinttypes>
#include <cstdio>
#include <utility>

#include "guard/process/launch_key.hpp"
#include "record/writing.hpp"

namespace mpimedic::guard::watch {
namespace {

// A socket that `use` has bound or connected to the launch's name, or -1.
int named_socket(int (*use)(int, const sockaddr*, socklen_t), std::int64_t period) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  std::snprintf(&address.sun_path[1], sizeof address.sun_path - 1, "mpimedic-%u-%" PRIx64 "-%" PRId64,
                getuid(), launch_key(), period);
  const int made = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  if (made < 0 || use(made, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) return made;
  close(made);
  return -1;
}

}  // namespace

NodeProgress::NodeProgress(std::int64_t limit_ms) : period_ms_(limit_ms + 3000), period_(current_period()) {}

std::int64_t NodeProgress::current_period() const {
  return record::clock_ns(CLOCK_MONOTONIC) / 1'000'000 / period_ms_;
}

void NodeProgress::hold(int socket) {
  if (const int before = std::exchange(socket_, socket); before >= 0) close(before);
}

void NodeProgress::tick(bool is_working) {
  const std::int64_t before = std::exchange(period_, current_period());
  if (period_ > before + 1) trusted_from_ = period_ + 2;
  if (!is_working) return hold(-1);
  if (socket_ < 0 || period_ != before) hold(named_socket(bind, period_));
}

bool NodeProgress::is_claimed() const {
  // In the order in which a holder moves on.
  for (const std::int64_t period : {period_ - 1, period_, period_ + 1}) {
    if (const int connected = named_socket(connect, period); connected >= 0) return close(connected), true;
  }
  return period_ < trusted_from_;
}

}  // namespace mpimedic::guard::watch
