// Most MPIs do not say how long a truncated message was, so `run` asks the other ranks what they have sent.
//
// A guard listens on no socket. The keeper leaves the question with the watchdog's thread, as a signal that
// this thread has blocked and that no other can get.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstdint>
#include <optional>
#include <string>

#include "record/codec.hpp"

namespace mpimedic::record {

inline constexpr const char* watchdog_thread_name = "mpimedic";

struct SendsQuestion {
  static constexpr std::uint32_t short_id(std::uint64_t comm) { return static_cast<std::uint32_t>(comm); }

  std::uint32_t comm = 0;
  int receiver = 0;  // its rank there
  MPIMEDIC_EVENT("sends", comm, receiver)

  // By default it is ignored, so it would do no harm in the wrong thread.
  static constexpr int signal = SIGURG;
  // No sender but us sets an error number.
  static constexpr int mark = 0x6d6d;

  std::string line() const {
    std::string text(event_name);
    write_fields(text, *this);
    return text;
  }

  void leave_with(pid_t process, pid_t watchdog) const {
    siginfo_t info{};
    info.si_signo = signal;
    info.si_code = SI_QUEUE;
    info.si_errno = mark;
    info.si_value.sival_ptr =
        reinterpret_cast<void*>(std::uint64_t{comm} << 32 | static_cast<std::uint32_t>(receiver));
    syscall(SYS_rt_tgsigqueueinfo, process, watchdog, signal, &info);
  }

  // In the watchdog's thread.
  static std::optional<SendsQuestion> take() {
    static constinit bool program_uses_signal = false;
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, signal);
    siginfo_t info{};
    if (const timespec no_wait{}; program_uses_signal || sigtimedwait(&only, &info, &no_wait) != signal)
      return std::nullopt;
    if (info.si_code != SI_QUEUE || info.si_errno != mark) {
      // It was for the whole process, which gets it back.
      program_uses_signal = true;
      kill(getpid(), signal);
      return std::nullopt;
    }
    const auto value = reinterpret_cast<std::uint64_t>(info.si_value.sival_ptr);
    return SendsQuestion{static_cast<std::uint32_t>(value >> 32), static_cast<int>(value)};
  }
};

}  // namespace mpimedic::record
