// Waits for what the program has queued on its default streams, in CUDA or in HIP, which mirrors it.
#pragma once

#include <chrono>
#include <thread>
#include <utility>

#include "device/library.hpp"

namespace mpimedic::device {

namespace stream_api {
enum : int { not_ready = 600, blocking = 0, event_without_timing = 2, per_thread = 2 };
}

template <Library& library>
struct StreamCalls {
  template <class... Parameters>
  using Call = const Function<library, int(Parameters...)>&;

  Call<void**, unsigned> stream_create;
  Call<void*> stream_destroy;
  Call<void*, int*> stream_is_capturing;
  Call<void**, unsigned> event_create;
  Call<void*> event_destroy;
  Call<void*, void*> event_record;
  Call<void*> event_query;
};

// It never names the legacy stream, since that breaks a capture, and makes other streams wait for each other.
// An event on any blocking stream comes after the legacy stream's work just the same.
template <const auto& calls>
class DefaultStreamMarker {
 public:
  // On the current device. False if the wait has reached its bound.
  bool wait() {
    using stream_api::not_ready;
    // The bound is paid once for one kernel, however many messages pass beside it.
    if (std::exchange(is_overdue_, false) && calls.event_query.try_call(event_) == not_ready) {
      is_overdue_ = true;
      return false;
    }
    int result = record_and_poll();
    if (result != 0 && result != not_ready) result = record_and_poll();
    is_overdue_ = result == not_ready;
    if (!is_overdue_) calls.event_query.check(result);
    return !is_overdue_;
  }

  void destroy() {
    if (event_ != nullptr) calls.event_destroy.try_call(event_);
    if (own_stream_ != nullptr) calls.stream_destroy.try_call(own_stream_);
    *this = {};
  }

 private:
  // The thread's own is the default stream of programs that were compiled that way.
  void* blocking_stream() {
    auto* per_thread = reinterpret_cast<void*>(stream_api::per_thread);
    int capturing = 0;
    if (calls.stream_is_capturing.try_twice(per_thread, &capturing) == 0 && capturing == 0) return per_thread;
    if (own_stream_ == nullptr) calls.stream_create(&own_stream_, stream_api::blocking);
    return own_stream_;
  }

  int record_and_poll() {
    using namespace std::chrono_literals;
    using Clock = std::chrono::steady_clock;
    // Long enough for most kernels ahead of a memset, and short enough for one that waits for this message.
    constexpr auto longest_wait = 1s;
    if (event_ == nullptr) calls.event_create(&event_, stream_api::event_without_timing);
    calls.event_record(event_, blocking_stream());
    const Clock::time_point start = Clock::now();
    for (;;) {
      const int result = calls.event_query.try_call(event_);
      const Clock::duration waited = Clock::now() - start;
      if (result != stream_api::not_ready || waited > longest_wait) return result;
      if (waited > 1ms) std::this_thread::sleep_for(50us);
    }
  }

  void* event_ = nullptr;
  void* own_stream_ = nullptr;
  bool is_overdue_ = false;
};

}  // namespace mpimedic::device
