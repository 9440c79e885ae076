#include "guard/process/serving_thread.hpp"

#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "device/deferred.hpp"
#include "record/threads.hpp"

namespace mpimedic::guard {

bool join_within(pthread_t thread, int seconds) {
  timespec deadline{};
  clock_gettime(CLOCK_REALTIME, &deadline);
  deadline.tv_sec += seconds;
  return pthread_timedjoin_np(thread, nullptr, &deadline) == 0;
}

bool ServingThread::start(const char* name, std::function<void()> serve, std::function<void()> wake) {
  name_ = name;
  serve_ = std::move(serve);
  wake_ = std::move(wake);
  process_ = getpid();
  const std::optional<pthread_t> thread = record::start_thread(
      [](void* argument) -> void* {
        const auto& self = *static_cast<ServingThread*>(argument);
        pthread_setname_np(pthread_self(), self.name_);
        // Intel's shared memory may leave the host during a copy, and a fault that is blocked kills.
        sigset_t faults;
        sigemptyset(&faults);
        sigaddset(&faults, SIGSEGV);
        pthread_sigmask(SIG_UNBLOCK, &faults, nullptr);
        self.serve_();
        return nullptr;
      },
      this);
  if (!thread) {
    process_ = 0;
    return false;
  }
  thread_ = *thread;
  on_exit([](int /*status*/, void* self) { static_cast<ServingThread*>(self)->stop_at_exit(); }, this);
  return true;
}

bool ServingThread::ask_to_stop() {
  if (pid_t own = getpid(); !process_.compare_exchange_strong(own, 0)) return false;
  wake_();
  return true;
}

bool ServingThread::stop() {
  if (!ask_to_stop()) return false;
  pthread_join(thread_, nullptr);
  device::wait_for_deferred();
  return true;
}

// A signal's handler may call exit, and the code that it has interrupted may hold a lock that the thread
// waits for.
void ServingThread::stop_at_exit() {
  if (ask_to_stop() && join_within(thread_, 2)) device::wait_for_deferred();
}

}  // namespace mpimedic::guard
