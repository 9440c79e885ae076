#include "guard/fatal/leaving.hpp"

#include <dlfcn.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>

#include "guard/fatal/last_output.hpp"
#include "guard/fatal/memory_limit.hpp"
#include "guard/fatal/mpi_error.hpp"
#include "guard/process/serving_thread.hpp"
#include "record/mpi_variables.hpp"
#include "record/threads.hpp"
#include "record/writing.hpp"

namespace mpimedic::guard::fatal {
namespace {

using record::Departure;

constinit std::atomic<pid_t> own_process{0};
constinit std::atomic<bool> is_over{false}, is_in_mpi{false}, has_spoken{false};
// When it began to leave, and how much it had written by then. An exit may take long.
constinit std::atomic<std::int64_t> left_at_ns{0};
constinit std::atomic<std::uint64_t> output_when_left{0};

bool has_listener() {
  return own_process == getpid() && !is_over && !has_had_fatal_error() && run_id() != nullptr;
}

std::int64_t time_of_leaving() {
  if (output_when_left.exchange(output_size()) != output_size() || left_at_ns == 0)
    left_at_ns = record::epoch_ns();
  return left_at_ns;
}

void announce_departure(Departure how, std::int64_t time_ns) {
  has_spoken = true;
  write_record(event::Leaving{how, static_cast<std::uint64_t>(record::epoch_ns()),
                              static_cast<std::uint64_t>(time_ns), memory_limit()});
}

void report_departure(Departure how, std::int64_t time_ns) {
  announce_departure(how, time_ns);
  report_last_output();
  report_failed_allocation(std::nullopt);
  report_leaks();
}

// gfortran holds back what goes to a regular file. A thread does it, since this one may be in the middle of a
// WRITE statement and hold the unit's lock.
void flush_fortran_units() {
  using Flush = void(const int* unit);
  const auto is_file = [](int descriptor) {
    struct stat status {};
    return fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode);
  };
  if (!is_file(STDOUT_FILENO) && !is_file(STDERR_FILENO)) return;
  void* flush = dlsym(RTLD_DEFAULT, "_gfortran_flush_i4");
  if (flush == nullptr) return void(dlerror());
  const auto flush_units = [](void* function) -> void* {
    for (const int unit : {6, 0}) reinterpret_cast<Flush*>(function)(&unit);
    return nullptr;
  };
  set_flushing(true);
  if (const std::optional<pthread_t> thread = record::start_thread(flush_units, flush))
    join_within(*thread, 1);
  set_flushing(false);
}

void leave_for_good(Departure how, bool is_signal_safe) {
  const std::int64_t time_ns = time_of_leaving();
  stop_counting_calls();
  if (!is_signal_safe) flush_fortran_units();
  report_departure(how, time_ns);
  if (!is_signal_safe) report_returned_error(is_in_mpi);
  is_over = true;
  wait_until_output_is_read();
}

void report_exit(int status, bool is_immediate) {
  // Open MPI ends a process in this way.
  const ledger::ThreadCall* thread = ledger::own_call_if_any();
  if (!has_listener() || (is_immediate && thread != nullptr && thread->inside())) return;
  // A launcher inside a script gives its ranks no keepers that would tell of their status.
  const auto is_set = [](const char* name) { return std::getenv(name) != nullptr; };
  if (status != 0 && !is_in_mpi && !is_set(record::variable::launcher) &&
      std::ranges::any_of(record::launcher_signs, is_set))
    write_record(
        event::Abort{record::plain_exit, static_cast<std::uint64_t>(record::epoch_ns()), status & 0xff});
  if (status != 0 || is_in_mpi) return leave_for_good(Departure::exit, is_immediate);
  if (has_spoken) announce_departure(Departure::success, record::epoch_ns());
  is_over = true;
}

}  // namespace

void watch_exit() {
  own_process = getpid();
  if (run_id() != nullptr) on_exit([](int status, void* /*unused*/) { report_exit(status, false); }, nullptr);
}

void after_init() {
  is_in_mpi = true;
  watch_exit();
  watch_open_mpi_handlers();
}

void before_abort() {
  if (has_listener()) leave_for_good(Departure::abort, false);
}

void before_finalize() {
  stop_counting_calls();
  if (!has_listener()) return;
  const std::int64_t time_ns = time_of_leaving();
  if (!output_tells_of_failure()) return;
  report_departure(Departure::finalize, time_ns);
  report_returned_error(false);
}

void after_finalize() { is_in_mpi = false; }

void report_at_stall() {
  if (!has_listener()) return;
  if (left_at_ns != 0) {
    if (has_spoken) return;
    flush_fortran_units();
    announce_departure(Departure::finalize, left_at_ns);
    return report_last_output();
  }
  const bool tells = output_tells_of_failure();
  if (tells || has_spoken) announce_departure(Departure::stall, record::epoch_ns());
  if (tells) report_last_output();
}

void repeat_last_words() {
  if (!has_listener() || left_at_ns == 0) return;
  write_record(event::Leaving{Departure::finalize, static_cast<std::uint64_t>(record::epoch_ns()),
                              static_cast<std::uint64_t>(left_at_ns.load()), memory_limit()});
  report_last_output();
}

void before_immediate_exit(int status) { report_exit(status, true); }

void before_crash(std::int64_t time_ns, std::optional<std::uintptr_t> fault) {
  if (has_listener()) {
    announce_departure(Departure::signal, time_ns);
    // A fault comes unannounced, and an abort does not.
    if (!fault) report_last_output();
    report_leaks();
  }
  report_failed_allocation(fault);
}

void note_termination() { is_over = true; }

}  // namespace mpimedic::guard::fatal
