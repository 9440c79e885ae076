#include "launch/watch/job_watch.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "diagnose/finding_text.hpp"
#include "diagnose/job/giving_up.hpp"
#include "launch/system/failure.hpp"
#include "launch/system/memory_cgroup.hpp"
#include "launch/watch/hang_killer.hpp"
#include "launch/watch/hang_watch.hpp"
#include "launch/watch/site_lookup.hpp"
#include "launch/watch/stack_records.hpp"
#include "record/format.hpp"

namespace mpimedic::launch {
namespace {

using namespace std::chrono_literals;
using Clock = HangWatch::Clock;

constexpr auto tick = 200ms;
// How much later than --hang-after a living rank's next record may come.
constexpr auto heartbeat_slack = 3s;
// For keepers that are stopped, or out of reach.
constexpr auto stack_patience = 3s;

std::string wait_lines(const diagnose::Finding& finding) {
  std::string lines = own_line("a long wait, while other ranks are at work: " + finding.summary);
  for (const diagnose::Evidence& line : finding.evidence) lines += own_line("  " + line.text);
  return lines;
}

struct LaunchWatch {
  const Launch& launch;
  HangWatch hangs;
  std::uint64_t last_record = 0;
  Clock::time_point heard_at{};
  std::optional<Clock::time_point> crash_at{}, fatal_error_at{};
  bool has_asked_for_sends = false;
  std::uint64_t changes_at_last_words = 0;
  std::string shown_reason{};
  // A finding that waits for the ranks' stacks. They are asked for once no other question is open.
  struct Held {
    diagnose::Finding finding;
    bool is_news = false;
    Clock::time_point since;
    bool has_asked = false;
  };
  std::optional<Held> held{};
  bool is_killed = false;

  const PositionFold& positions() const { return launch.fold.positions(); }
  // A rank stands still while it reports an error, and MPI ends the job right after that.
  bool is_being_aborted() const {
    return fatal_error_at && Clock::now() - *fatal_error_at < launcher_patience;
  }
  bool runs_here() const { return std::ranges::any_of(launch.processes, record::is_running); }
};

class Watch {
 public:
  Watch(const WatchedJob& job, const GuardOptions& options, const FindingPrinter& text_of)
      : job_(job.process),
        launches_(job.launches),
        keepers_(job.keepers),
        is_launcher_(job.is_launcher),
        hang_after_(options.hang_after_ms.value_or(0)),
        text_of_(text_of) {
    if (job.descendants) killer_.emplace(job_, *job.descendants);
  }

  WatchedEnd wait() {
    std::optional<Ending> ending;
    while (!(ending = job_.wait_for(tick))) {
      look_at_memory();
      look_at_launches();
      if (killer_) killer_->tick();
    }
    if (killer_) killer_->finish();
    look_at_memory();
    const bool killed = end_.at_kill.has_value();
    end_.ending = killed ? Ending{.exit_status = record::hang_status} : *ending;
    end_.circumstances = {
        // Hydra exits with 0 after it has passed on a signal.
        .failed = !end_.ending.succeeded() || job_.told() != 0,
        .told = killed ? 0 : job_.told(),
        .killed_for_hang = killed,
        .memory_kills_rose = memory_kill_at_ && Clock::now() - *memory_kill_at_ < launcher_patience / 2};
    return end_;
  }

 private:
  // For a kill that takes the ranks' keepers with it.
  void look_at_memory() {
    const std::optional<std::uint64_t> kills = cgroup_ ? cgroup_->oom_kills() : std::nullopt;
    if (kills && memory_kills_ && *kills > *memory_kills_) memory_kill_at_ = Clock::now();
    memory_kills_ = kills;
  }

  void look_at_launches() {
    while (watches_.size() < launches_.all().size())
      watches_.push_back({launches_.all()[watches_.size()], HangWatch(hang_after_, local_site_lookup())});
    const bool is_ending = job_.told() != 0 || (killer_ && killer_->is_ending_job());
    for (LaunchWatch& watch : watches_) {
      if (std::exchange(watch.last_record, watch.launch.last_record) != watch.launch.last_record)
        watch.heard_at = Clock::now();
      look_at_crash(watch);
      look_at_mpi_error(watch);
      if (!is_ending && !watch.is_killed && !watch.is_being_aborted()) look_at_hang(watch);
    }
    if (killer_ && !is_ending) end_what_is_stuck(*killer_);
  }

  void look_at_crash(LaunchWatch& watch) {
    const diagnose::Crash* crash = watch.launch.fold.deaths().any_crash();
    if (crash == nullptr || crash_shown_ || watch.launch.is_child || launches_.is_followed(watch.launch))
      return;
    if (!watch.crash_at) watch.crash_at = Clock::now();
    // A script may be waiting to try again.
    if (Clock::now() - *watch.crash_at < launcher_patience || (!is_launcher_ && !watch.runs_here())) return;
    job_.say(own_line("the job still runs after a crash: " + diagnose::finding_header(crash->finding)));
    crash_shown_ = true;
  }

  void look_at_mpi_error(LaunchWatch& watch) {
    const LastWordsFold& words = watch.launch.fold.deaths().last_words();
    if (words.has_fatal_error() && !watch.fatal_error_at) watch.fatal_error_at = Clock::now();
    if (words.question() && !std::exchange(watch.has_asked_for_sends, true))
      keepers_.ask_all(record::question_line(*words.question()));
  }

  // Other threads, as NumPy starts them, spoil the proof of a deadlock. A rank that has given up needs none.
  static std::optional<diagnose::Finding> long_wait_after_last_words(LaunchWatch& watch) {
    const auto is_in_finalize = [](const diagnose::LastWords& words) {
      return words.how == record::Departure::finalize;
    };
    const auto waits_long = [](const auto& entry) {
      return entry.second.is_stalled() && entry.second.still_ms >= record::long_wait_ms &&
             entry.second.call != "MPI_Finalize";
    };
    const PositionFold& positions = watch.positions();
    if (std::exchange(watch.changes_at_last_words, positions.changes()) == positions.changes() ||
        !watch.shown_reason.empty() ||
        std::ranges::none_of(watch.launch.fold.deaths().last_words().all(), is_in_finalize) ||
        std::ranges::none_of(positions.facts().positions, waits_long))
      return std::nullopt;
    return diagnose::hang_finding(positions.facts(), local_site_lookup());
  }

  void look_at_hang(LaunchWatch& watch) {
    if (watch.held) return await_stacks(watch, *watch.held);
    HangWatch::News news = watch.hangs.look(watch.positions(), Clock::now());
    if (news.is_over) {
      job_.say(own_line("the ranks that were waiting have gone on"));
      if (!end_.at_kill) end_.last_shown.clear();
    }
    if (news.finding && news.is_only_a_wait) return job_.say(wait_lines(*news.finding));
    const bool is_news = news.finding.has_value();
    if (!is_news) news.finding = long_wait_after_last_words(watch);
    if (!news.finding || (!is_news && explained(watch, *news.finding).is_hang_or_deadlock())) return;
    await_stacks(watch,
                 watch.held.emplace(LaunchWatch::Held{std::move(*news.finding), is_news, Clock::now()}));
  }

  void await_stacks(LaunchWatch& watch, LaunchWatch::Held& held) {
    if (Clock::now() - held.since < stack_patience) {
      if (!keepers_.is_answered()) return;
      if (!std::exchange(held.has_asked, true))
        return keepers_.ask_all(record::question_line(StacksQuestion{watch.launch.key}));
    }
    // The ranks may have gone on meanwhile.
    show(watch, diagnose::hang_finding(watch.positions().facts(), local_site_lookup()).value_or(held.finding),
         held.is_news);
    watch.held.reset();
  }

  static diagnose::Finding explained(const LaunchWatch& watch, diagnose::Finding hang) {
    return with_last_words(std::move(hang), watch.positions().facts(), watch.launch.fold.facts(),
                           local_site_lookup());
  }

  void show(LaunchWatch& watch, diagnose::Finding hang, bool is_news) {
    diagnose::Finding finding = explained(watch, std::move(hang));
    if (finding.is_hang_or_deadlock() ? !is_news
                                      : std::exchange(watch.shown_reason, finding.summary) == finding.summary)
      return;
    if (finding.cause == diagnose::cause::hang && !killer_)
      finding.confirm =
          fmt::format("mpimedic inspect --watch 60 {}    (on {})", getpid(), record::host_name());
    job_.say(text_of_(finding));
    if (!end_.at_kill) end_.last_shown = finding.summary;
  }

  bool is_heard(const LaunchWatch& watch) const {
    return !watch.launch.processes.empty() && Clock::now() - watch.heard_at < hang_after_ + heartbeat_slack;
  }

  bool is_stuck(const LaunchWatch& watch) const {
    return !watch.is_killed && !watch.held && watch.hangs.is_hung(watch.positions()) && is_heard(watch);
  }

  // It may also work before MPI_Init has returned, and after MPI_Finalize.
  bool is_at_work(const LaunchWatch& watch) const {
    if (watch.is_killed || is_stuck(watch)) return false;
    return watch.runs_here() ||
           (is_heard(watch) && !watch.launch.fold.deaths().any() && !watch.positions().all_finished());
  }

  void end_what_is_stuck(HangKiller& killer) {
    const auto stuck = [this](const LaunchWatch& watch) { return is_stuck(watch); };
    const auto first = std::ranges::find_if(watches_, stuck);
    if (first == watches_.end()) return;
    if (std::ranges::none_of(watches_, [this](const LaunchWatch& watch) { return is_at_work(watch); })) {
      note_kill(*first, "ending the job, as --kill-on-hang asks");
      return killer.end_job();
    }
    for (LaunchWatch& watch : watches_) {
      if (stuck(watch) && !watch.hangs.may_wait_for_another_launch() && watch.runs_here() &&
          killer.end_ranks(watch.launch.processes))
        note_kill(watch, "ending that launch, as --kill-on-hang asks; the others go on");
    }
  }

  void note_kill(LaunchWatch& watch, std::string_view words) {
    job_.say(own_line(words));
    watch.is_killed = true;
    if (end_.at_kill) return;
    end_.at_kill = watch.positions().facts();
    end_.killed_launch = &watch.launch;
  }

  JobProcess& job_;
  const Launches& launches_;
  Collector& keepers_;
  bool is_launcher_;
  std::chrono::milliseconds hang_after_;
  const FindingPrinter& text_of_;
  std::deque<LaunchWatch> watches_;
  std::optional<HangKiller> killer_;
  std::optional<MemoryCgroup> cgroup_ = MemoryCgroup::own();
  std::optional<std::uint64_t> memory_kills_ = cgroup_ ? cgroup_->oom_kills() : std::nullopt;
  std::optional<Clock::time_point> memory_kill_at_;
  bool crash_shown_ = false;
  WatchedEnd end_;
};

}  // namespace

WatchedEnd watch_job(const WatchedJob& job, const GuardOptions& options, const FindingPrinter& text_of) {
  return Watch(job, options, text_of).wait();
}

}  // namespace mpimedic::launch
