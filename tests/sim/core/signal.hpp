// Work that only signals put in order, as in HSA and Level Zero. It runs as late as it can: when something
// waits for its signal. Of several pieces that could run, the newest goes first.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "box.hpp"

namespace sim {

struct Task;

// Work that waits for it may start when the value is 0.
struct Signal {
  std::int64_t value = 1;
  std::vector<std::shared_ptr<Task>> senders{};  // that have not run
  bool polled = false;
};

using SignalRef = std::shared_ptr<Signal>;

class Tasks {
 public:
  using Condition = std::function<bool()>;

  // An HSA signal counts down, and a Level Zero event is set.
  enum class Sending { decrements, zeroes };

  Tasks(Sending sending, Quirk quirk)
      : sending_(sending), completes_early_(quirk == Quirk::early_completion) {}

  static void add(std::vector<SignalRef> awaited, Work work, std::vector<SignalRef> sent);

  // Runs the signal's senders until the condition holds, and waits without the lock for those that the host
  // holds up. False if the time is over. Work that throws leaves its signals at -1.
  bool wait(const SignalRef& signal, const Condition& holds, std::uint64_t nanoseconds);
  // The first query finds the work unfinished, and the next runs it, so that polling ends.
  void poll(const SignalRef& signal);
  // All that a wait for the signal would run never runs, and leaves its signals at -1.
  static void drop_work(const SignalRef& signal);

 private:
  void advance(Signal& signal, const Condition& holds);
  void run_with_predecessors(const std::shared_ptr<Task>& last);
  void run(const std::shared_ptr<Task>& task);

  Sending sending_;
  bool completes_early_;
  Work late_work_;  // whose signals have been sent already
  std::uint64_t attempt_ = 0;
};

}  // namespace sim
