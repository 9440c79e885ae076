#pragma once

#include <atomic>

namespace mpimedic::guard::watch {

// A value that a thread writes on its way into MPI and the watchdog reads, at the cost of a plain one.
// `add_one` is not atomic: counts are trusted only where threads cannot have raced.
template <class Value>
class Shared {
 public:
  Shared() = default;
  constexpr explicit Shared(Value value) : value_(value) {}

  Value get() const { return value_.load(std::memory_order_relaxed); }
  void set(Value value) { value_.store(value, std::memory_order_relaxed); }

  // For the value that says that others are valid: Arm and POWER may show plain stores in any order.
  Value get_first() const { return value_.load(std::memory_order_acquire); }
  void set_last(Value value) { value_.store(value, std::memory_order_release); }

  Value add_one() {
    const Value next = get() + 1;
    set(next);
    return next;
  }

 private:
  std::atomic<Value> value_{};
};

}  // namespace mpimedic::guard::watch
