#include "diagnose/stack/sample.hpp"

#include <elf.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include "record/processes.hpp"
#include "record/threads.hpp"
#include "record/watchdog_question.hpp"

namespace mpimedic::diagnose {
namespace {

constexpr std::size_t most_other_threads = 8;
constexpr std::size_t copied_stack_bytes = 64 << 10;
// A thread stops only once it gets a processor, and not at all while the kernel holds it.
constexpr std::chrono::milliseconds stop_patience{700};

using record::number_named;

std::string directory_of(pid_t process, pid_t thread) {
  return fmt::format("/proc/{}/task/{}", process, thread);
}

ThreadSample thread_in_proc(pid_t process, const record::ProcessStatus& status) {
  ThreadSample thread{status.process.id, status.state,
                      record::read_file(directory_of(process, status.process.id) + "/wchan"),
                      SystemCall::of(process, status.process.id), std::nullopt};
  // One that sleeps in short naps was awake just then.
  for (int tries = 0; !thread.call && status.state == 'S' && tries < 10; ++tries) {
    usleep(200);
    thread.call = SystemCall::of(process, status.process.id);
  }
  // These two may do for a stack, if the thread is not to be stopped.
  if (thread.call) {
    record::Registers& registers = thread.registers.emplace();
    registers.program_counter = thread.call->program_counter;
    registers.values.at(record::Registers::stack_index) = thread.call->stack_pointer;
  }
  return thread;
}

bool may_wait_for_thread(const ThreadSample& thread) {
  return thread.state == 'S' && thread.call &&
         (thread.call->name == "futex" || record::contains(thread.kernel_function, "futex"));
}

std::vector<ThreadSample> threads_in_proc(pid_t process) {
  std::vector<record::ProcessStatus> all = record::threads_of(process);
  std::erase_if(all, [](const record::ProcessStatus& thread) { return thread.state == 'Z'; });
  if (all.empty()) return {};
  std::vector<ThreadSample> threads{thread_in_proc(process, all.front())};
  const bool waits = may_wait_for_thread(threads.front());
  if (!waits && threads.front().state != 'R') return threads;
  std::stable_partition(all.begin() + 1, all.end(), [](const auto& thread) { return thread.state == 'R'; });
  for (const record::ProcessStatus& other : std::span(all).subspan(1)) {
    if (threads.size() > most_other_threads || (other.state != 'R' && !waits)) break;
    if (other.name != record::watchdog_thread_name) threads.push_back(thread_in_proc(process, other));
  }
  return threads;
}

bool is_safe_to_stop(const ThreadSample& thread) {
  return thread.state == 'R' || thread.state == 'T' ||
         (thread.state == 'S' && thread.call && thread.call->resumes());
}

std::string obstacle_to_tracing(pid_t process) {
  const std::string status = record::read_file(record::process_directory(process) + "/status");
  if (number_named(status, "\nTracerPid:") != 0) return "a debugger is attached; detach it";
  const std::uint64_t scope = ptrace_scope().value_or(0);
  const bool is_root = geteuid() == 0;
  if (!is_root && number_named(status, "\nUid:") != geteuid())
    return "the job is another user's; that user or root may trace it";
  if (scope == 1 && !is_root) {
    return "kernel.yama.ptrace_scope is 1; root may trace the job, and a job that you start with `mpimedic "
           "run --hang-after SECONDS` shows its stacks too";
  }
  if (scope == 3 || (scope == 2 && !is_root)) {
    return fmt::format("kernel.yama.ptrace_scope is {}; {}", scope,
                       scope == 2 ? "only root may trace" : "the site would have to lower it");
  }
  if (!is_root && record::link_target(record::process_directory(process) + "/exe").empty())
    return "the program is not dumpable, as after setuid or prctl; root may trace it";
  return "ptrace is refused, as in a container without the SYS_PTRACE capability; start the container with "
         "that capability";
}

// Nothing on another processor.
std::optional<record::Registers> stopped_registers([[maybe_unused]] pid_t thread,
                                                   [[maybe_unused]] bool is_our_stop) {
  record::Registers registers;
#if defined(__x86_64__)
  user_regs_struct own{};
  if (ptrace(PTRACE_GETREGS, thread, nullptr, &own) != 0) return std::nullopt;
  // It was about to block when we looked, in a call that a stop breaks off. So have the call made again.
  const auto call = static_cast<long>(own.orig_rax);
  if (is_our_stop && call >= 0 && static_cast<long>(own.rax) == -EINTR && call != SYS_close &&
      call != SYS_connect && call != SYS_rt_sigreturn) {
    constexpr long restart_unless_handled = -514;
    own.rax = restart_unless_handled;
    ptrace(PTRACE_SETREGS, thread, nullptr, &own);
  }
  for (const auto value : {own.rax, own.rdx, own.rcx, own.rbx, own.rsi, own.rdi, own.rbp, own.rsp, own.r8,
                           own.r9, own.r10, own.r11, own.r12, own.r13, own.r14, own.r15, own.rip})
    registers.values.at(registers.count++) = value;
  registers.program_counter = own.rip;
#elif defined(__aarch64__) || defined(__powerpc64__)
  // Both start with the 32 registers that DWARF numbers first, and the program counter.
  std::array<std::uint64_t, 48> own{};
  iovec into{own.data(), sizeof own};
  if (ptrace(PTRACE_GETREGSET, thread, NT_PRSTATUS, &into) != 0) return std::nullopt;
  registers.count = registers.values.size();
  std::copy_n(own.begin(), registers.count, registers.values.begin());
  registers.program_counter = own[32];
#if defined(__powerpc64__)
  registers.link = own[36];
#endif
#endif
  return registers.count > 0 ? std::optional(registers) : std::nullopt;
}

struct Traced {
  ProcessSample* process;
  ThreadSample* thread;
};

// Returns whether that is done, or the thread has ended. The stop is not collected: it may be for a signal,
// which would then be lost if this process died, and an exit is for the real parent.
bool copy_and_release(const Traced& traced) {
  const pid_t id = traced.thread->id;
  siginfo_t stop{};
  if (waitid(P_PID, id, &stop, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) != 0) return true;
  if (stop.si_pid == 0 || stop.si_code != CLD_TRAPPED) return stop.si_pid != 0;
  if (const auto registers = stopped_registers(id, stop.si_status == (PTRACE_EVENT_STOP << 8 | SIGTRAP))) {
    traced.thread->registers = registers;
    traced.process->memory->read(registers->stack_pointer(), copied_stack_bytes);
  }
  const bool is_for_signal = stop.si_status >> 8 == 0;
  ptrace(PTRACE_DETACH, id, nullptr, is_for_signal ? long{stop.si_status} : 0L);
  return true;
}

std::uint64_t system_ticks_of(pid_t process, pid_t thread) {
  constexpr std::size_t column_after_name = 13;
  const std::string status = record::read_file(directory_of(process, thread) + "/stat");
  const std::vector<std::string_view> words =
      record::split(std::string_view(status).substr(status.rfind(')') + 1), " ");
  return words.size() > column_after_name ? std::strtoull(words[column_after_name].data(), nullptr, 10) : 0;
}

}  // namespace

std::optional<std::uint64_t> ptrace_scope() {
  const std::string text = record::read_file("/proc/sys/kernel/yama/ptrace_scope");
  return text.empty() ? std::nullopt : std::optional(number_named(text, ""));
}

bool Sampler::moves_blocks(pid_t process, pid_t thread) {
  // Linux cuts no call short that is of one page or less.
  constexpr std::uint64_t page = 4096;
  const record::Transfers now = record::Transfers::in(directory_of(process, thread));
  History& history = by_thread_.try_emplace(thread, History{now}).first->second;
  const record::Transfers before = std::exchange(history.transfers, now);
  const std::optional<SystemCall> call = SystemCall::of(process, thread);
  if (now.bytes - before.bytes > page * (now.calls - before.calls) ||
      (call && record::is_listed(call->name, "write send recv")))
    history.moves_blocks = true;
  return history.moves_blocks;
}

void Sampler::watch_new_threads(const std::vector<ProcessSample>& processes) {
  using namespace std::chrono_literals;
  struct Watched {
    pid_t process, thread;
    std::uint64_t system_ticks;
  };
  std::vector<Watched> watched;
  for (const ProcessSample& process : processes) {
    for (const ThreadSample& thread : process.threads) {
      if (!by_thread_.contains(thread.id) && !moves_blocks(process.id, thread.id) && thread.state == 'R')
        watched.push_back({process.id, thread.id, system_ticks_of(process.id, thread.id)});
    }
  }
  // One that spends no time in the kernel is in no such call. For the others, a call must have time to end.
  const auto start = std::chrono::steady_clock::now();
  for (std::chrono::nanoseconds waited{}; !watched.empty() && waited < 400ms;
       waited = std::chrono::steady_clock::now() - start) {
    std::this_thread::sleep_for(10ms);
    std::erase_if(watched, [&](const Watched& one) {
      return moves_blocks(one.process, one.thread) ||
             (waited > 60ms && system_ticks_of(one.process, one.thread) == one.system_ticks);
    });
  }
}

void Sampler::trace(std::vector<ProcessSample>& processes) {
  for (ProcessSample& process : processes) process.threads = threads_in_proc(process.id);
  watch_new_threads(processes);
  std::vector<Traced> traced;
  for (ProcessSample& process : processes) {
    process.threads = threads_in_proc(process.id);
    for (ThreadSample& thread : process.threads) {
      // Without the right to trace, the system call is unknown too.
      if (!thread.call && thread.state != 'R' && process.memory->is_closed())
        process.obstacle = obstacle_to_tracing(process.id);
      const bool is_new = !by_thread_.contains(thread.id);
      const bool may_be_in_long_call = (moves_blocks(process.id, thread.id) || is_new) && thread.state == 'R';
      if (!is_safe_to_stop(thread) || may_be_in_long_call || !process.obstacle.empty()) continue;
      if (ptrace(PTRACE_SEIZE, thread.id, nullptr, nullptr) == 0) {
        ptrace(PTRACE_INTERRUPT, thread.id, nullptr, nullptr);
        traced.push_back({&process, &thread});
      } else if (errno != ESRCH && thread.id == process.id) {
        process.obstacle = obstacle_to_tracing(process.id);
      }
    }
    std::erase_if(traced, copy_and_release);
  }
  const auto deadline = std::chrono::steady_clock::now() + stop_patience;
  while (std::erase_if(traced, copy_and_release),
         !traced.empty() && std::chrono::steady_clock::now() < deadline)
    usleep(100);
}

std::vector<ProcessSample> Sampler::sample(std::span<const pid_t> processes) {
  std::vector<ProcessSample> samples;
  for (const pid_t id : processes) {
    const int memory = open((record::process_directory(id) + "/mem").c_str(), O_RDONLY | O_CLOEXEC);
    samples.push_back({id, {}, std::make_unique<MemoryFile>(memory)});
  }
  // Only the end of its tracer releases a thread that has not stopped.
  const record::BlockedSignals blocked;
  std::thread([&] { trace(samples); }).join();
  return samples;
}

}  // namespace mpimedic::diagnose
