#include "launch/watch/job_watch.hpp"

#include "diagnose/finding_text.hpp"
#include "launch/system/failure.hpp"
#include "launch/system/memory_cgroup.hpp"
#include "launch/watch/hang_watch.hpp"
#include "launch/watch/site_lookup.hpp"
#include "record/format.hpp"

namespace mpimedic::launch {
namespace {

using namespace std::chrono_literals;
using Clock = HangWatch::Clock;

constexpr auto tick = 200ms;
// How long a launcher may take to end a job.
constexpr auto launcher_patience = 10s;

class Watch {
 public:
  Watch(JobProcess& job, const Fold& fold, const GuardOptions& options, const FindingPrinter& text_of)
      : job_(job),
        fold_(fold),
        options_(options),
        text_of_(text_of),
        hangs_(std::chrono::milliseconds(options.hang_after_ms.value_or(0)), local_site_lookup()) {}

  WatchedEnd wait() {
    std::optional<Ending> ending;
    while (!(ending = job_.wait_for(tick))) {
      look_at_memory();
      look_at_crashes();
      if (killed_at_ && Clock::now() - *killed_at_ > launcher_patience) job_.send(SIGKILL);
      if (!killed_at_ && job_.told() == 0) look_at_hangs();
    }
    look_at_memory();
    end_.ending = killed_at_ ? Ending{.exit_status = record::hang_status} : *ending;
    end_.circumstances = {
        // Hydra exits with 0 after it has passed on a signal.
        .failed = !end_.ending.succeeded() || job_.told() != 0,
        .told = killed_at_ ? 0 : job_.told(),
        .killed_for_hang = killed_at_.has_value(),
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

  void look_at_crashes() {
    const diagnose::Crash* crash = fold_.deaths().any_crash();
    if (crash == nullptr || crash_shown_) return;
    if (!crash_at_) crash_at_ = Clock::now();
    if (Clock::now() - *crash_at_ < launcher_patience) return;
    job_.say(own_line("the job still runs after a crash: " + diagnose::finding_header(crash->finding)));
    crash_shown_ = true;
  }

  void look_at_hangs() {
    const HangWatch::News news = hangs_.look(fold_.positions(), Clock::now());
    if (news.is_over) {
      job_.say(own_line("the ranks that were waiting have gone on"));
      end_.last_shown.clear();
    }
    if (!news.finding) return;
    job_.say(text_of_(*news.finding));
    end_.last_shown = news.finding->summary;
    if (!news.is_hung || !options_.kill_on_hang.value_or(false)) return;
    job_.say(own_line("ending the job, as --kill-on-hang asks"));
    end_.at_kill = fold_.positions().facts();
    killed_at_ = Clock::now();
    job_.send(SIGTERM);
  }

  JobProcess& job_;
  const Fold& fold_;
  const GuardOptions& options_;
  const FindingPrinter& text_of_;
  HangWatch hangs_;
  std::optional<MemoryCgroup> cgroup_ = MemoryCgroup::own();
  std::optional<std::uint64_t> memory_kills_ = cgroup_ ? cgroup_->oom_kills() : std::nullopt;
  std::optional<Clock::time_point> memory_kill_at_, crash_at_, killed_at_;
  bool crash_shown_ = false;
  WatchedEnd end_;
};

}  // namespace

WatchedEnd watch_job(JobProcess& job, const Fold& fold, const GuardOptions& options,
                     const FindingPrinter& text_of) {
  return Watch(job, fold, options, text_of).wait();
}

}  // namespace mpimedic::launch
