// What another process can ask a guard.
//
// A guard listens on no socket. The question is left with the watchdog's thread, as a signal that this thread
// has blocked and that no other can get. It is taken within half a second.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstdint>
#include <optional>
#include <string>

#include "record/codec.hpp"
#include "record/processes.hpp"

namespace mpimedic::record {

inline constexpr const char* watchdog_thread_name = "mpimedic";

// Nothing for a process without the guard, or before it has started MPI.
inline std::optional<pid_t> watchdog_of(pid_t process) {
  const std::vector<ProcessStatus> threads = threads_of(process);
  // The command's own threads have its name.
  if (threads.empty() || threads.front().name == watchdog_thread_name) return std::nullopt;
  const auto found = std::ranges::find(threads, watchdog_thread_name, &ProcessStatus::name);
  return found != threads.end() ? std::optional(found->process.id) : std::nullopt;
}

struct WatchdogQuestion {
  // It travels as the signal's error number, which no other sender sets.
  enum class Kind : int {
    sends = 0x6d6d,  // a SendsQuestion
    position,        // where the rank is, for the `inspect` that the value names
  };

  // By default it is ignored, so it would do no harm in the wrong thread.
  static constexpr int signal = SIGURG;

  Kind kind;
  std::uint64_t value;

  bool leave_with(pid_t process) const {
    const std::optional<pid_t> watchdog = watchdog_of(process);
    siginfo_t info{};
    info.si_signo = signal;
    info.si_code = SI_QUEUE;
    info.si_errno = static_cast<int>(kind);
    info.si_value.sival_ptr = reinterpret_cast<void*>(value);
    return watchdog && syscall(SYS_rt_tgsigqueueinfo, process, *watchdog, signal, &info) == 0;
  }

  // In the watchdog's thread.
  static std::optional<WatchdogQuestion> take() {
    static constinit bool program_uses_signal = false;
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, signal);
    siginfo_t info{};
    if (const timespec no_wait{}; program_uses_signal || sigtimedwait(&only, &info, &no_wait) != signal)
      return std::nullopt;
    const auto kind = static_cast<Kind>(info.si_errno);
    if (info.si_code == SI_QUEUE && (kind == Kind::sends || kind == Kind::position))
      return WatchdogQuestion{kind, reinterpret_cast<std::uint64_t>(info.si_value.sival_ptr)};
    // It was for the whole process, which gets it back.
    program_uses_signal = true;
    kill(getpid(), signal);
    return std::nullopt;
  }
};

// As `run` puts it to the keepers.
template <class Question>
std::string question_line(const Question& question) {
  std::string text(Question::event_name);
  write_fields(text, question);
  return text;
}

// Most MPIs do not say how long a truncated message was, so `run` asks the other ranks what they have sent.
struct SendsQuestion {
  static constexpr std::uint32_t short_id(std::uint64_t comm) { return static_cast<std::uint32_t>(comm); }

  std::uint32_t comm = 0;
  int receiver = 0;  // its rank there
  MPIMEDIC_EVENT("sends", comm, receiver)

  static SendsQuestion from(std::uint64_t value) {
    return {static_cast<std::uint32_t>(value >> 32), static_cast<int>(value)};
  }
  WatchdogQuestion for_watchdog() const {
    return {WatchdogQuestion::Kind::sends, std::uint64_t{comm} << 32 | static_cast<std::uint32_t>(receiver)};
  }
};

}  // namespace mpimedic::record
