#include "guard/crash/handler.hpp"

#include <dlfcn.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstdlib>

#include "abi/loaded_object.hpp"
#include "device/loader_watch.hpp"
#include "guard/crash/dispositions.hpp"
#include "guard/crash/incident.hpp"
#include "guard/crash/post_mortem.hpp"
#include "guard/crash/threads.hpp"
#include "guard/fatal/last_output.hpp"
#include "guard/fatal/leaving.hpp"
#include "guard/ledger/thread_calls.hpp"
#include "guard/process/call_site.hpp"
#include "guard/process/launch_key.hpp"
#include "guard/process/output.hpp"
#include "guard/process/own_command.hpp"
#include "guard/watch/watchdog.hpp"
#include "record/format.hpp"
#include "record/settings.hpp"
#include "record/text.hpp"
#include "record/threads.hpp"
#include "record/writing.hpp"

namespace mpimedic::guard::crash {
namespace {

using record::Fate;

constexpr int other_thread_patience_ms = 40'000;
// A launcher kills all ranks once one has died. Open MPI's allows a second from SIGTERM.
constexpr int time_for_other_ranks_ms = 300;

// The fault that this thread last passed to the program's handler.
struct Handled {
  Fault fault;
  // A word in our handler's frame, which holds the fault's time. Null once the program's has returned.
  const volatile std::int64_t* mark = nullptr;
  std::uintptr_t stack_end = 0;  // below which the program's handler cannot be
  bool blocks_signal = false;
};

[[gnu::tls_model("initial-exec")]] constinit thread_local Handled handled;
[[gnu::tls_model("initial-exec")]] constinit thread_local bool reporting = false;

constinit std::atomic<pid_t> watched_process{0};
constinit std::atomic<bool> reports_early{false}, terminating{false}, busy{false}, reported{false};

// The thread may be on its spare stack, or at the end of its own. One thread at a time.
template <class Work>
void on_report_stack(Work work) {
  alignas(16) static constinit std::array<std::byte, 256 << 10> stack{};
  const record::BlockedSignals blocked;
  call_on_stack([](void* argument) { (*static_cast<Work*>(argument))(); }, &work,
                stack.data() + stack.size());
}

void report(const Fault& fault, Fate fate) {
  const bool is_fatal = fate == Fate::fatal;
  if (getpid() != watched_process || reporting) return;
  // A second thread that faults must not end the process under the first one's report.
  for (int waited = 0; busy.exchange(true); ++waited) {
    if (!is_fatal || waited == other_thread_patience_ms) return;
    poll(nullptr, 0, 1);
  }
  if (!reported) {
    reporting = true;
    on_report_stack([&] {
      record::Incident incident = incident_of(fault);
      incident.fate = fate;
      if (fate != Fate::survived)
        fatal::before_crash(fault.time_ns,
                            fault.is_synchronous() ? std::optional(fault.address) : std::nullopt);
      hold_post_mortem(incident);
      if (is_fatal) wait_until_output_is_read();
    });
    reporting = false;
    reported = is_fatal;
  }
  busy = false;
}

// A handler that jumped out left `handled` behind. But the thread is then no longer beneath its frame, or has
// overwritten that, or has the signal unblocked. A handler that unblocks it does so to raise it.
bool is_beneath_handler(std::uintptr_t stack_pointer, const sigset_t& mask, int raised = 0) {
  const int signal = handled.fault.signal;
  return stack_pointer < reinterpret_cast<std::uintptr_t>(handled.mark) &&
         stack_pointer >= handled.stack_end &&
         (!handled.blocks_signal || sigismember(&mask, signal) == 1 || raised == signal) &&
         holds(handled.mark, handled.fault.time_ns);
}

// A signal that the program's handler raised while it was blocked arrives just after that has returned.
bool follows_from_handled(const Fault& fault) {
  return !fault.is_synchronous() && handled.fault.signal != 0 &&
         fault.registers.program_counter == handled.fault.registers.program_counter &&
         fault.stack_pointer() == handled.fault.stack_pointer();
}

// Of the stack that the caller is on. Only an alternate stack's is known.
std::uintptr_t end_of_stack_at(std::uintptr_t address, const stack_t& alternate) {
  constexpr std::uintptr_t deepest_handler = 8 << 20;
  const auto begin = reinterpret_cast<std::uintptr_t>(alternate.ss_sp);
  return address - begin < alternate.ss_size ? begin : address - std::min(address, deepest_handler);
}

// The signal stays pending until the handler returns, so the core file shows the thread as it was.
void die_by_default(int signal, siginfo_t* info, ucontext_t& context) {
  step_aside(signal);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, signal);
  pthread_sigmask(SIG_BLOCK, &only, nullptr);
  sigdelset(&context.uc_sigmask, signal);
  if (syscall(SYS_rt_tgsigqueueinfo, getpid(), syscall(SYS_gettid), signal, info) != 0) raise(signal);
}

// Level Zero's driver brings shared memory to the host in this way, many times in a healthy job. Where the
// address is not its own, it passes the fault on.
bool is_migration(const Fault& fault, const struct sigaction& action) {
  if (fault.signal != SIGSEGV || fault.code != SEGV_ACCERR) return false;
  static constinit std::atomic<sighandler_t> of_driver{nullptr};
  if (action.sa_handler == of_driver) return true;
  abi::visit_objects([&](const dl_phdr_info& info) {
    if (record::file_name(info.dlpi_name).starts_with("libze_") &&
        abi::LoadedObject(info).contains(reinterpret_cast<void*>(action.sa_handler)))
      of_driver = action.sa_handler;
    return true;
  });
  return action.sa_handler == of_driver;
}

void on_fault(const Signal& arrived, const struct sigaction& action) {
  const int saved_errno = errno;
  const int signal = arrived.number;
  ucontext_t& context = *arrived.context;
  const Fault own = Fault::of(*arrived.info, context);
  const bool nested =
      is_beneath_handler(own.stack_pointer(), context.uc_sigmask, own.is_synchronous() ? 0 : signal);
  const Fault first = nested || follows_from_handled(own) ? handled.fault : own;
  // Without room for its handler, the kernel would have killed the program.
  if (action.sa_handler == SIG_DFL || arrived.arrival == Arrival::overflowed) {
    report(first, Fate::fatal);
    return die_by_default(signal, arrived.info, context);
  }

  // The program's handler may end in _exit, which we never see. `run` keeps this report in case it does.
  const bool early = reports_early && !is_migration(own, action) && reports_early.exchange(false);
  if (early) report(first, Fate::open);
  const volatile std::int64_t mark = first.time_ns;
  if (!nested) {
    handled = {first, &mark, end_of_stack_at(reinterpret_cast<std::uintptr_t>(&mark), context.uc_stack),
               (action.sa_flags & SA_NODEFER) == 0};
  }
  errno = saved_errno;
  if (signal == SIGABRT) fatal::set_muted(true);
  call_program(arrived, action);
  if (signal == SIGABRT) fatal::set_muted(false);
  if (!nested) handled.mark = nullptr;
  // A handler that has put another in its place has passed the fault on.
  if (!early || program_handler(signal) != action.sa_handler) return;
  const int handlers_errno = errno;
  report(first, Fate::survived);
  errno = handlers_errno;
}

void on_termination(const Signal& arrived, const struct sigaction& action) {
  const int saved_errno = errno;
  siginfo_t* info = arrived.info;
  terminating = true;
  fatal::note_termination();
  // A handler that raises it again has had its report.
  const bool from_self = info->si_code <= 0 && info->si_pid == getpid();
  const bool told = !from_self && watch::report_before_termination();
  if (action.sa_handler == SIG_DFL) {
    if (told) poll(nullptr, 0, time_for_other_ranks_ms);
    return die_by_default(arrived.number, info, *arrived.context);
  }
  errno = saved_errno;
  call_program(arrived, action);
}

void watch_for_crashes() {
  find_own_command();
  keep_handlers_off_spare_stacks();
  equip_threads();
  watched_process = getpid();
  for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT}) stand_in_front(signal, on_fault);
}

void note_mpi() {
  // These fault all the time, and end in ways that we do see.
  const bool managed_runtime = device::has_library({"libjvm", "libjulia"});
  reports_early = std::getenv(record::variable::run_id) != nullptr && !managed_runtime;
}

bool report_fault_being_handled() {
  sigset_t mask;
  pthread_sigmask(SIG_BLOCK, nullptr, &mask);
  if (!is_beneath_handler(reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)), mask)) return false;
  report(handled.fault, Fate::fatal);
  return true;
}

__attribute__((destructor)) void at_exit() {
  if (getpid() != watched_process) return;
  const ledger::ThreadCall* thread = ledger::own_call_if_any();
  const Call* call = thread != nullptr && thread->inside() ? thread->call.get() : nullptr;
  const bool is_news = !terminating && watch::is_watching() && (call == nullptr || call->kind != Kind::abort);
  if (!report_fault_being_handled() && is_news)
    report_abort(call != nullptr ? call->name : record::plain_exit, std::nullopt);
  // An exit in another thread must not overtake a crash that only its report has held up.
  for (int waited = 0; busy && waited < other_thread_patience_ms; ++waited) poll(nullptr, 0, 1);
  if (reported) poll(nullptr, 0, time_for_other_ranks_ms);
}

}  // namespace

void watch_for_crashes_if_wanted() {
  const int saved_errno = errno;
  const bool has_mpi = dlsym(RTLD_NEXT, "PMPI_Init") != nullptr;
  if (has_mpi) {
    note_mpi();
    fatal::watch_exit();
  } else {
    dlerror();
  }
  if (has_mpi || started_by_command()) watch_for_crashes();
  errno = saved_errno;
}

void watch_mpi_process() {
  identify_launch();
  note_mpi();
  watch_for_crashes();
  watch::start_watchdog();
  stand_in_front(SIGTERM, on_termination);
}

void report_abort(const char* call, std::optional<int> code) {
  if (report_fault_being_handled() || std::getenv(record::variable::run_id) == nullptr) return;
  const CallSite site = code ? CallSite::here() : CallSite::returning_to(ledger::own_call().caller.get());
  write_record(event::Abort{.call = call,
                            .time = static_cast<std::uint64_t>(record::epoch_ns()),
                            .code = code,
                            .text = site.file_and_address()});
}

}  // namespace mpimedic::guard::crash
