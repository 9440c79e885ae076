#include "launch/system/waiter.hpp"

#include <poll.h>
#include <sys/signalfd.h>

#include <algorithm>

namespace mpimedic::launch {

sigset_t unless_ignored(std::initializer_list<int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) {
    struct sigaction action {};
    if (sigaction(signal, nullptr, &action) == 0 && action.sa_handler != SIG_IGN) sigaddset(&set, signal);
  }
  return set;
}

Waiter::Waiter(const sigset_t& requests)
    : signals_(checked(signalfd(-1, &requests, SFD_CLOEXEC), "watch for signals")) {
  sigprocmask(SIG_BLOCK, &requests, &mask_before_);
}

Waiter::~Waiter() { sigprocmask(SIG_SETMASK, &mask_before_, nullptr); }

int Waiter::wait(std::initializer_list<int> descriptors, Clock::time_point deadline) const {
  std::vector<pollfd> watched{{signals_.get(), POLLIN, 0}};
  for (const int descriptor : descriptors) watched.push_back({descriptor, POLLIN, 0});
  for (;;) {
    const std::int64_t left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
    poll(watched.data(), watched.size(), static_cast<int>(std::clamp<std::int64_t>(left, 0, 60'000)));
    if (signalfd_siginfo signal{};
        watched[0].revents != 0 && read(signals_.get(), &signal, sizeof signal) > 0)
      throw Interrupted{static_cast<int>(signal.ssi_signo)};
    const auto ready = std::ranges::find_if(watched, [](const pollfd& one) { return one.revents != 0; });
    if (ready != watched.end()) return ready->fd;
    if (left <= 0) return -1;
  }
}

void die_of(const Interrupted& interruption) {
  std::signal(interruption.signal, SIG_DFL);
  std::raise(interruption.signal);
  _exit(128 + interruption.signal);
}

}  // namespace mpimedic::launch
