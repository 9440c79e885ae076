// A thread of the guard that answers other ranks, and may call the driver.
#pragma once

#include <pthread.h>

#include <atomic>
#include <functional>

namespace mpimedic::guard {

// Gives whether the thread has ended.
bool join_within(pthread_t thread, int seconds);

// It is stopped at exit, since no thread of ours may be in the driver when that shuts down. So the object
// must never be destroyed.
class ServingThread {
 public:
  // `wake` must make `serve` return, or look at `is_wanted`. Gives whether there is a thread.
  bool start(const char* name, std::function<void()> serve, std::function<void()> wake);
  bool is_wanted() const { return process_ != 0; }
  // Gives whether this process had the thread: a fork leaves it behind.
  bool stop();

 private:
  bool ask_to_stop();
  void stop_at_exit();

  const char* name_ = nullptr;
  std::function<void()> serve_, wake_;
  pthread_t thread_{};
  std::atomic<pid_t> process_{0};
};

}  // namespace mpimedic::guard
