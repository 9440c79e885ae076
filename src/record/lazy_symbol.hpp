// A symbol that is looked up at its first use. It takes no lock: threads that race find the same address.
#pragma once

#include <atomic>

namespace mpimedic::record {

class LazySymbol {
 public:
  // What `find` gave the first time, which may be null.
  template <class Find>
  void* get(const Find& find) const {
    if (!resolved_.load(std::memory_order_acquire)) {
      address_.store(find(), std::memory_order_relaxed);
      resolved_.store(true, std::memory_order_release);
    }
    return if_resolved();
  }

  [[gnu::always_inline]] void* if_resolved() const { return address_.load(std::memory_order_relaxed); }

 private:
  mutable std::atomic<void*> address_{nullptr};
  mutable std::atomic<bool> resolved_{false};
};

}  // namespace mpimedic::record
