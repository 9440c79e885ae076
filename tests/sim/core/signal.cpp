#include "signal.hpp"

#include <algorithm>

namespace sim {

struct Task {
  std::vector<SignalRef> awaited;
  Work work;
  std::vector<SignalRef> sent;
  std::uint64_t last_attempt = 0;
};

namespace {

std::shared_ptr<Task> newest_sender_not_tried(const Signal& signal, std::uint64_t attempt) {
  for (size_t i = signal.senders.size(); i-- > 0;) {
    if (signal.senders[i]->last_attempt != attempt) return signal.senders[i];
  }
  return nullptr;
}

void fail_task(const std::shared_ptr<Task>& task) {
  for (const SignalRef& signal : task->sent) {
    std::erase(signal->senders, task);
    signal->value = -1;
  }
}

}  // namespace

void Tasks::add(std::vector<SignalRef> awaited, Work work, std::vector<SignalRef> sent) {
  const auto task = std::make_shared<Task>(Task{std::move(awaited), std::move(work), std::move(sent)});
  for (const SignalRef& signal : task->sent) {
    signal->senders.push_back(task);
    signal->polled = false;
  }
}

void Tasks::drop_work(const SignalRef& signal) {
  for (std::vector left{signal}; !left.empty();) {
    if (left.back()->senders.empty()) {
      left.pop_back();
      continue;
    }
    const std::shared_ptr<Task> task = left.back()->senders.back();
    fail_task(task);
    left.insert(left.end(), task->awaited.begin(), task->awaited.end());
  }
}

void Tasks::run(const std::shared_ptr<Task>& task) {
  if (completes_early_) std::swap(task->work, late_work_);
  try {
    // A failure passes on to the work behind it.
    if (!task->awaited.empty()) return fail_task(task);
    if (task->work) task->work();
  } catch (const Error& error) {
    report("queued work", error);
    return fail_task(task);
  }
  for (const SignalRef& signal : task->sent) {
    std::erase(signal->senders, task);
    signal->value = sending_ == Sending::zeroes ? 0 : signal->value - 1;
  }
}

// Not recursive, since a chain may be as long as a program likes.
void Tasks::run_with_predecessors(const std::shared_ptr<Task>& last) {
  last->last_attempt = attempt_;
  for (std::vector path{last}; !path.empty();) {
    const std::shared_ptr<Task> task = path.back();
    std::vector<SignalRef>& awaited = task->awaited;
    while (!awaited.empty() && awaited.back()->value == 0) awaited.pop_back();
    if (awaited.empty() || awaited.back()->value < 0) {
      run(task);
    } else if (const std::shared_ptr<Task> sender = newest_sender_not_tried(*awaited.back(), attempt_)) {
      sender->last_attempt = attempt_;
      path.push_back(sender);
      continue;
    }
    path.pop_back();
  }
}

void Tasks::advance(Signal& signal, const Condition& holds) {
  ++attempt_;
  while (!holds()) {
    const std::shared_ptr<Task> sender = newest_sender_not_tried(signal, attempt_);
    if (!sender) return;
    run_with_predecessors(sender);
  }
}

bool Tasks::wait(const SignalRef& signal, const Condition& holds, std::uint64_t nanoseconds) {
  const double end = microseconds_now() + static_cast<double>(nanoseconds) / 1000;
  for (;; let_other_threads_call()) {
    advance(*signal, holds);
    if (holds()) return true;
    if (microseconds_now() >= end) return false;
  }
}

void Tasks::poll(const SignalRef& signal) {
  if (!std::exchange(signal->polled, true)) return;
  advance(*signal, [&, before = signal->value] { return signal->value != before; });
}

}  // namespace sim
