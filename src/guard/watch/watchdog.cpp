#include "guard/watch/watchdog.hpp"

#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <optional>
#include <string>
#include <utility>

#include "guard/fatal/leaving.hpp"
#include "guard/fatal/mpi_error.hpp"
#include "guard/ledger/thread_calls.hpp"
#include "guard/process/keeper.hpp"
#include "guard/process/output.hpp"
#include "guard/process/settings.hpp"
#include "guard/usage/usage.hpp"
#include "guard/watch/effort.hpp"
#include "guard/watch/node_progress.hpp"
#include "guard/watch/position.hpp"
#include "record/format.hpp"
#include "record/keeper_socket.hpp"
#include "record/threads.hpp"
#include "record/watchdog_question.hpp"
#include "record/writing.hpp"

namespace mpimedic::guard::watch {
namespace {

constexpr std::int64_t longest_tick_ms = 500;
// A rank that polls less often counts as outside MPI.
constexpr std::uint64_t polls_per_second = 20;
// A healthy MPI_Init can take this long on a busy node.
constexpr std::int64_t start_patience_ms = 10'000;
constexpr int report_patience_ms = 700;
// A `run` that has heard of the stall may be ending the job, and a script's keeper is the first to go.
constexpr std::int64_t ending_patience_ms = 10'000;
// Time for another rank to take over the claim of one that has stalled.
constexpr int unclaimed_ticks = 4;
// A healthy job may wait for long again and again. So on average a rank writes one record in this time about
// such waits, and can save up for a hundred.
constexpr std::int64_t ms_per_record = 15'000;
constexpr std::int64_t most_saved_ms = 100 * ms_per_record;

constinit std::atomic<pid_t> watched_process{0};
constinit std::atomic<int> asked{0}, answered{0};

// Open MPI 5's launcher drops all output from the moment that it is told to end. So under it a rank that
// stands still says so beforehand, each time after twice as long, which makes a handful of records in the
// longest job. The same holds under `test`, since ctest's time limit is a SIGKILL.
bool needs_precaution() {
  return settings().under_run &&
         (std::getenv("PRTE_LAUNCHED") != nullptr || std::getenv(record::variable::record_file) != nullptr);
}

bool is_starting() {
  return std::ranges::any_of(ledger::thread_calls(), [](const ledger::ThreadCall& thread) {
    return thread.inside() && thread.call.get()->kind == Kind::init;
  });
}

// Hydra ends the ranks on other nodes only after a signal or an abort, and not for an exit status. So this
// asks the launcher for an abort as MPI_Abort would, but without MPI, whose locks the stuck thread may hold.
void ask_launcher_to_abort(int status) {
  const char* connection = std::getenv("PMI_FD");
  if (connection == nullptr) return;
  const auto descriptor = static_cast<int>(std::strtol(connection, nullptr, 10));
  const std::optional<ucred> launcher = record::peer_of(descriptor);
  if (!launcher || launcher->pid <= 0) return;
  const std::string request = "cmd=abort exitcode=" + std::to_string(status) + '\n';
  send(descriptor, request.data(), request.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
}

// Time counts in ticks that this thread has slept, so a job that was suspended has not been waiting.
class Watch {
 public:
  explicit Watch(std::int64_t limit_ms)
      : limit_ms_(limit_ms),
        tick_ms_(limit_ms > 0 ? std::clamp<std::int64_t>(limit_ms / 4, 10, longest_tick_ms)
                              : longest_tick_ms) {
    ledger::times_polls.set(limit_ms > 0);
    if (limit_ms > 0) meter_.restart();
  }

  std::int64_t tick_ms() const { return tick_ms_; }

  void tick() {
    look(tick_ms_);
    if (limit_ms_ > 0) measure_effort();
    if (still_ms_ == 0) told_long_wait_ = false;
    clock_ms_ += tick_ms_;
    since_heartbeat_ms_ += tick_ms_;
    // A slow MPI_Init must not use up the early precautions.
    const bool starting = is_starting();
    if (was_starting_ && !starting) precaution_ms_ = std::min(precaution_ms_, longest_tick_ms);
    was_starting_ = starting;
    if (moved_ && (reported_ || (limit_ms_ > 0 && since_heartbeat_ms_ >= limit_ms_ / 2))) {
      if (settings().under_run) write_record(event::Moving{heartbeat()});
      moved_ = reported_ = stalled_ = false;
      since_heartbeat_ms_ = 0;
    } else if (limit_ms_ > 0 && (!stalled_ || effort_ != reported_effort_) &&
               still_ms_ >= (starting ? std::max(limit_ms_, start_patience_ms) : limit_ms_)) {
      stalled_ = true;
      reported_effort_ = effort_;
      report(Occasion::stall);
    } else if (!stalled_ && precaution_ms_ > 0 && still_ms_ >= precaution_ms_) {
      report(Occasion::precaution);
      precaution_ms_ *= 2;
    } else if (!stalled_ && is_long_wait_due()) {
      report_long_wait();
    } else if (limit_ms_ > 0 && still_ms_ >= limit_ms_ / 2 && since_heartbeat_ms_ >= limit_ms_ / 2) {
      if (settings().under_run) write_record(event::Alive{heartbeat()});
      since_heartbeat_ms_ = 0;
    }
    if (may_be_alone_) act_if_alone();
  }

  void report_at_signal() {
    // From here on it is our handler that holds the rank still, and a precaution would tell of that.
    if (precaution_ms_ > 0) precaution_ms_ = std::max(precaution_ms_, 6 * longest_tick_ms);
    look(0);
    report_position(Occasion::signal, state(), still_ms_, effort_ != Effort::none, settings().under_run);
    wait_until_run_has_records();
    // It may well have been a time limit.
    usage::report_at_signal();
    wait_until_run_has_records();
  }

  void answer(const record::WatchdogQuestion& question) const {
    if (question.kind == record::WatchdogQuestion::Kind::sends)
      return fatal::answer_question_on_sends(question.value);
    tell_inspector(record::KeeperSocket::of_inspector(question.value), state(), still_ms_);
  }

 private:
  void look(std::int64_t elapsed_ms) {
    const Progress now = Progress::now();
    if (elapsed_ms > 0) polling_ = (now.polls - last_.polls) * 1000 >= polls_per_second * elapsed_ms;
    const bool moved = now.calls != last_.calls || now.inside != last_.inside;
    still_ms_ = moved ? 0 : still_ms_ + elapsed_ms;
    moved_ = moved_ || moved;
    last_ = now;
  }

  // Over half the limit at a time, so that a rank which computes is heard of before its peers stall.
  void measure_effort() {
    measured_ms_ += tick_ms_;
    if (still_ms_ > 0 && measured_ms_ < limit_ms_ / 2) return;
    effort_ = still_ms_ > 0 ? meter_.read() : Effort::none;
    meter_.restart();
    measured_ms_ = 0;
    if (effort_ != Effort::working) return;
    still_ms_ = 0;
    moved_ = true;
  }

  State state() const {
    if (last_.inside) return State::waiting;
    if (still_ms_ == 0) return State::busy;
    return polling_ ? State::polling : State::outside;
  }

  event::Heartbeat heartbeat() const {
    return {static_cast<std::uint64_t>(clock_ms_), static_cast<std::uint64_t>(limit_ms_)};
  }

  int report(Occasion occasion) {
    reported_ = true;
    if (occasion == Occasion::stall || still_ms_ >= static_cast<std::int64_t>(record::long_wait_ms))
      fatal::report_at_stall();
    moved_ = false;
    has_told_people_ = !settings().under_run;
    return report_position(occasion, state(), still_ms_, effort_ != Effort::none, settings().under_run);
  }

  // Once for each wait. Only a rank inside a call can be part of a proven deadlock.
  bool is_long_wait_due() const {
    return settings().under_run && last_.inside && still_ms_ >= record::long_wait_ms && !told_long_wait_ &&
           clock_ms_ >= paid_until_ms_;
  }

  void report_long_wait() {
    told_long_wait_ = true;
    paid_until_ms_ =
        std::max(paid_until_ms_, clock_ms_ - most_saved_ms) + report(Occasion::precaution) * ms_per_record;
  }

  // `run` hears from all ranks, and decides better, unless it is out of reach.
  void act_if_alone() {
    const bool is_alone = !settings().under_run || (stalled_ && has_lost_run());
    if (is_alone && stalled_ && !std::exchange(has_told_people_, true))
      report_position(Occasion::stall, state(), still_ms_, effort_ != Effort::none, /*under_run=*/false);
    if (settings().kill_on_hang) end_if_node_is_stuck(is_alone);
  }

  bool has_lost_run() {
    const record::Delivery delivery = await_delivery();
    was_heard_ = was_heard_ || record::reaches_run(delivery);
    unreachable_ms_ = delivery == record::Delivery::unreachable ? unreachable_ms_ + tick_ms_ : 0;
    return unreachable_ms_ > (was_heard_ ? ending_patience_ms : 0);
  }

  void end_if_node_is_stuck(bool is_alone) {
    const bool is_stuck = stalled_ && effort_ == Effort::none;
    node_.tick(!is_stuck);
    unclaimed_ = is_stuck && is_alone && !node_.is_claimed() ? unclaimed_ + 1 : 0;
    if (unclaimed_ < unclaimed_ticks || state() == State::outside) return;
    write_note("ending this rank, as --kill-on-hang asks");
    // The others get the time to report, before the launcher kills them.
    usleep(2 * longest_tick_ms * 1000);
    wait_until_output_is_read();
    ask_launcher_to_abort(record::hang_status);
    _exit(record::hang_status);
  }

  std::int64_t limit_ms_;
  std::int64_t tick_ms_;
  std::int64_t precaution_ms_ = needs_precaution() ? longest_tick_ms : 0;
  bool may_be_alone_ = !settings().under_run || !record::standard_error_leads_to_run();
  bool has_told_people_ = false;
  bool was_heard_ = false;
  std::int64_t unreachable_ms_ = 0;
  Progress last_;
  std::int64_t still_ms_ = 0;
  std::int64_t clock_ms_ = 0;
  std::int64_t since_heartbeat_ms_ = 0;
  std::int64_t paid_until_ms_ = -most_saved_ms;
  EffortMeter meter_;
  std::int64_t measured_ms_ = 0;
  Effort effort_ = Effort::none, reported_effort_ = Effort::none;
  NodeProgress node_{limit_ms_};
  int unclaimed_ = 0;
  bool was_starting_ = false;
  bool polling_ = false;
  bool moved_ = false;
  bool reported_ = false;
  bool stalled_ = false;
  bool told_long_wait_ = false;
};

void* watch(void* /*unused*/) {
  pthread_setname_np(pthread_self(), record::watchdog_thread_name);
  Watch watch(static_cast<std::int64_t>(settings().hang_after_ms));
  std::int64_t until_tick_ns = watch.tick_ms() * 1'000'000;
  while (true) {
    const std::int64_t until_sample_ns = usage::sample();
    const timespec nap{0, until_sample_ns > 0 ? std::min(until_sample_ns, until_tick_ns) : until_tick_ns};
    const std::int64_t start_ns = record::clock_ns(CLOCK_MONOTONIC);
    syscall(SYS_futex, &asked, FUTEX_WAIT_PRIVATE, answered.load(), &nap);
    // On a crowded CPU each nap lasts longer than was asked. A suspension counts as no more than that may.
    const std::int64_t slept_ns =
        std::min(record::clock_ns(CLOCK_MONOTONIC) - start_ns, nap.tv_nsec + 50'000'000);
    if (watched_process == 0) return nullptr;
    if (const int question = asked; question != answered) {
      watch.report_at_signal();
      answered = question;
    } else if (until_tick_ns -= slept_ns; until_tick_ns <= 0) {
      until_tick_ns = watch.tick_ms() * 1'000'000;
      watch.tick();
      if (const auto from_outside = record::WatchdogQuestion::take()) watch.answer(*from_outside);
    }
  }
}

}  // namespace

void start_watchdog() {
  if (watched_process.exchange(getpid()) == getpid()) return;
  settings();
  if (const std::optional<pthread_t> thread = record::start_thread(watch, nullptr)) {
    pthread_detach(*thread);
  } else {
    watched_process = 0;
  }
}

void stop_watchdog() {
  watched_process = 0;
  syscall(SYS_futex, &asked, FUTEX_WAKE_PRIVATE, 1);
}

bool is_watching() { return watched_process == getpid(); }

bool report_before_termination() {
  if (!is_watching()) return false;
  const int question = ++asked;
  syscall(SYS_futex, &asked, FUTEX_WAKE_PRIVATE, 1);
  for (int waited = 0; answered < question && waited < report_patience_ms; ++waited) poll(nullptr, 0, 1);
  return true;
}

}  // namespace mpimedic::guard::watch
