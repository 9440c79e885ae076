#include "timeline.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <limits>
#include <tuple>

namespace sim {
namespace {

constexpr double kNever = std::numeric_limits<double>::infinity();

std::size_t index_of(Engine engine) { return static_cast<std::size_t>(engine); }

}  // namespace

double microseconds_now() {
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now().time_since_epoch())
      .count();
}

// It spins, since waking a thread takes longer than most work.
class Timeline::Lock {
 public:
  explicit Lock(Timeline& timeline) : locked_(timeline.locked_) {
    while (locked_.exchange(true, std::memory_order_acquire)) timeline.pause();
  }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock() { locked_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool>& locked_;
};

void Timeline::pause() const {
  static const long cores = sysconf(_SC_NPROCESSORS_ONLN);
  if (processes_ > cores) sched_yield();
}

void Timeline::spend(double microseconds) const {
  constexpr double longest_without_a_yield = 5;
  const double end = microseconds_now() + microseconds;
  while (microseconds_now() < end - longest_without_a_yield) pause();
  while (microseconds_now() < end) continue;
}

PieceId Timeline::try_add(const QueuedWork& work, double now) {
  const Lock lock(*this);
  Piece& added = piece(last_ + 1);
  // The place is free once the piece that had it has ended.
  const bool has_room = added.noticed_at <= now;
  if (has_room) {
    static_cast<QueuedWork&>(added) = work;
    added.queued_at = now;
    added.end = 0;
    added.noticed_at = kNever;
    ++last_;
  }
  run_until(now);
  return has_room ? last_.load() : 0;
}

PieceId Timeline::add(int device, const Cost& cost, PieceId after, PieceId also_after) {
  static const pid_t self = getpid();
  spend(cost.call);
  for (;; pause()) {
    if (const PieceId id = try_add({cost, device, self, {after, also_after}}, microseconds_now())) return id;
  }
}

bool Timeline::has_ended(PieceId id, double now) {
  if (is_forgotten(id)) return true;
  if (next_start_ <= now) {
    const Lock lock(*this);
    run_until(now);
  }
  return piece(id).noticed_at <= now;
}

double Timeline::ready_at(const Piece& waiting) {
  double ready = waiting.queued_at;
  for (const PieceId id : waiting.after) {
    if (is_forgotten(id)) continue;
    if (piece(id).end == 0) return kNever;
    ready = std::max(ready, piece(id).end);
  }
  return ready;
}

bool Timeline::needs_switch(const Piece& waiting) const {
  const pid_t resident = devices_[waiting.device].resident;
  return waiting.cost.engine == Engine::compute && resident != 0 && resident != waiting.process;
}

void Timeline::start(Piece& chosen, double time) {
  Device& device = devices_[chosen.device];
  const Cost& cost = chosen.cost;
  const auto is_busy = [&](Engine engine) { return device.free_at[index_of(engine)] > time; };
  const bool both_directions = (cost.engine == Engine::to_host && is_busy(Engine::to_device)) ||
                               (cost.engine == Engine::to_device && is_busy(Engine::to_host));
  chosen.end = time + (needs_switch(chosen) ? kContextSwitch : 0) + cost.setup +
               cost.bytes * (both_directions ? kBothDirections : 1);
  chosen.noticed_at = chosen.end + cost.notice;
  if (cost.engine != Engine::none) device.free_at[index_of(cost.engine)] = chosen.end;
  if (cost.engine == Engine::compute) device.resident = chosen.process;
}

// An engine takes the work that has been ready longest, but the compute engine first takes all of its
// resident process's.
void Timeline::run_until(double time) {
  for (;;) {
    while (last_started_in_order_ < last_ && piece(last_started_in_order_ + 1).end != 0)
      ++last_started_in_order_;
    Piece* next = nullptr;
    std::tuple<double, bool, double> best{kNever, false, 0};
    for (PieceId id = last_started_in_order_ + 1; id <= last_; ++id) {
      Piece& waiting = piece(id);
      if (waiting.end != 0) continue;
      const double ready = ready_at(waiting);
      const double free = devices_[waiting.device].free_at[index_of(waiting.cost.engine)];
      const std::tuple order{std::max(ready, free), needs_switch(waiting), ready};
      if (order < best) std::tie(best, next) = std::pair(order, &waiting);
    }
    if (next == nullptr || std::get<0>(best) > time) return next_start_.store(std::get<0>(best));
    start(*next, std::get<0>(best));
  }
}

}  // namespace sim
