// Work that a process does on the side while it waits for something else. None of it blocks.
#pragma once

#include <poll.h>

#include <algorithm>
#include <chrono>
#include <climits>
#include <functional>
#include <vector>

namespace mpimedic::launch {

class Service {
 public:
  using Clock = std::chrono::steady_clock;
  static constexpr Clock::time_point never = Clock::time_point::max();

  Service() = default;
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;
  virtual ~Service() = default;

  // Call `advance` after any of these events, or at that time.
  virtual void add_awaited(std::vector<pollfd>& events) const = 0;
  virtual Clock::time_point due() const = 0;
  virtual void advance() = 0;

  // As poll(2) takes it.
  static int timeout_ms(Clock::time_point time) {
    const Clock::time_point now = Clock::now();
    if (time == never || time <= now) return time == never ? -1 : 0;
    return static_cast<int>(
        std::min<std::int64_t>(std::chrono::ceil<std::chrono::milliseconds>(time - now).count(), INT_MAX));
  }

  // Does nothing else, until `is_done` holds or `patience` is over. It also looks after an event of
  // `watched`.
  void serve(Clock::duration patience, const std::function<bool()>& is_done = {}, int watched = -1) {
    const Clock::time_point deadline = Clock::now() + patience;
    for (advance(); !(is_done && is_done()) && Clock::now() < deadline; advance()) {
      std::vector<pollfd> events{{watched, POLLIN, 0}};
      add_awaited(events);
      poll(events.data(), events.size(), timeout_ms(std::min(due(), deadline)));
    }
  }
};

}  // namespace mpimedic::launch
