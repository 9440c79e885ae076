#include "inspect/observer.hpp"

#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>

#include <algorithm>
#include <list>
#include <set>
#include <thread>

#include "diagnose/stack/unwinder.hpp"
#include "launch/watch/adviser.hpp"

namespace mpimedic::inspect {
namespace {

using diagnose::Look;
using diagnose::Snapshot;
using record::Activity;
using record::Change;
using Clock = std::chrono::steady_clock;

constexpr int looks_in_all = 30;
// A job may have been on its last steps to a standstill. So after a move in this time the watch starts anew.
constexpr std::chrono::milliseconds settling_time{700};
// An MPI that waits may read and write a little, to wake itself, and so do its threads and the guard's.
constexpr std::uint64_t least_bytes_in_mpi = 1 << 20;
// A loop that changes nothing still shows different registers at its few instructions.
constexpr std::size_t most_states_of_idle_loop = 4;

// Counts how often a thread comes to an address, with a debug register. The thread's code stays as it is, and
// the count ends with the descriptor.
launch::Descriptor count_arrivals(pid_t thread, std::uint64_t address) {
  perf_event_attr event{};
  event.type = PERF_TYPE_BREAKPOINT;
  event.size = sizeof event;
  event.bp_type = HW_BREAKPOINT_X;
  event.bp_addr = address;
  event.bp_len = sizeof(long);
  event.exclude_kernel = event.exclude_hv = 1;
  return launch::Descriptor(
      static_cast<int>(syscall(SYS_perf_event_open, &event, thread, -1, -1, PERF_FLAG_FD_CLOEXEC)));
}

bool is_in_blocking_call(const Snapshot& snapshot) {
  return !snapshot.call.empty() && !diagnose::is_polling_call(snapshot.call);
}

// A loop within one function is one place, also if it polls or sleeps.
std::string place_of(const Snapshot& snapshot) {
  std::string place = is_in_blocking_call(snapshot) ? snapshot.call : "";
  for (const diagnose::Frame& frame : snapshot.frames) {
    if (frame.owner != diagnose::Owner::program) continue;
    place +=
        place.empty() ? frame.function + frame.object : frame.text() + std::to_string(frame.return_address);
    place += '\n';
  }
  return place;
}

// What a rank has read and written.
struct Traffic {
  std::uint64_t first_thread, whole_process, children;

  static Traffic of(const diagnose::ProcessSample& sample) {
    const std::string directory = record::process_directory(sample.id);
    return {record::Transfers::in(directory + "/task/" + std::to_string(sample.threads.front().id)).bytes,
            record::Transfers::in(directory).bytes, record::written_by_descendants(sample.id)};
  }

  bool shows_work_since(const Traffic& before, bool is_in_mpi) const {
    return whole_process > before.whole_process + least_bytes_in_mpi ||
           (!is_in_mpi && (first_thread > before.first_thread || children > before.children));
  }
};

class ObservedRank {
 public:
  ObservedRank(const record::ProcessId& process, diagnose::Symbols& symbols)
      : process_(process), unwinder_(process.id, symbols) {}

  pid_t id() const { return process_.id; }
  bool has_moved() const { return has_moved_; }
  bool needs_look() const { return !has_moved_ && !has_ended_; }

  void add(const diagnose::ProcessSample& sample, bool is_last) {
    has_ended_ = sample.threads.empty() || !record::is_running(process_);
    if (has_ended_) return;
    const Look look = look_at(sample, unwinder_);
    const Snapshot& now = look.snapshot;
    Seen& seen = by_state_[now.state];
    seen.snapshot = now;
    seen.variables.insert(look.variables);
    ++seen.looks;
    ++looks_;

    if (!now.place().empty()) places_.insert(place_of(now));
    const Traffic traffic = Traffic::of(sample);
    if (!first_traffic_) first_traffic_ = traffic;
    if (!first_globals_) first_globals_ = hash_of_globals(*sample.memory);
    if (is_last) have_globals_changed_ = first_globals_ != hash_of_globals(*sample.memory);
    if (looks_ == 1 && is_in_blocking_call(now) && look.return_address != 0)
      returns_ = count_arrivals(look.thread->id, look.return_address);
    has_moved_ =
        places_.size() > 1 || has_returned() || traffic.shows_work_since(*first_traffic_, !now.call.empty());
    // Each arrival costs the rank a trap.
    if (has_moved_) returns_ = {};
  }

  Snapshot result() const {
    if (has_ended_ || by_state_.empty()) return {};
    const Seen& seen = usual_state();
    Snapshot snapshot = seen.snapshot;
    const bool is_computing = snapshot.activity == Activity::computing;
    const bool has_new_data = have_globals_changed_ ||
                              seen.variables.size() > (is_computing ? most_states_of_idle_loop : 1) ||
                              (is_computing && seen.looks <= 2 * most_states_of_idle_loop);
    // Without a count of returns, new data shows that it is not the same call any more.
    const bool is_next_call = is_in_blocking_call(snapshot) && has_new_data && !returns_;
    snapshot.change = has_moved_ || is_next_call ? Change::place : has_new_data ? Change::data : Change::none;
    return snapshot;
  }

 private:
  struct Seen {
    Snapshot snapshot;
    std::size_t looks = 0;
    std::set<std::size_t> variables;
  };

  bool has_returned() const {
    std::uint64_t count = 0;
    return returns_ && read(returns_.get(), &count, sizeof count) == sizeof count && count > 0;
  }

  // A stop must have lasted, and sleep between polls is part of polling.
  const Seen& usual_state() const {
    const auto sleeping = by_state_.find("sleeping");
    const auto weight = [&](const auto& entry) -> std::size_t {
      const auto& [state, seen] = entry;
      if (seen.snapshot.activity == Activity::stopped) return seen.looks == looks_ ? looks_ : 0;
      if (seen.snapshot.activity == Activity::unknown) return 1;
      const bool naps = diagnose::is_polling_call(seen.snapshot.call) && sleeping != by_state_.end();
      return 2 * (seen.looks + (naps ? sleeping->second.looks : 0));
    };
    return std::ranges::max_element(by_state_, {}, weight)->second;
  }

  // The start of the program's own static data.
  std::size_t hash_of_globals(diagnose::Memory& memory) const {
    constexpr std::uint64_t most_bytes = 128 << 10;
    std::string bytes;
    std::uint64_t end_of_program = 0;
    for (const diagnose::Mapping& mapping : unwinder_.mappings()) {
      const bool is_of_program = mapping.path == unwinder_.executable();
      if (!is_of_program && (mapping.begin != end_of_program || !mapping.path.empty())) continue;
      if (is_of_program) end_of_program = mapping.end;
      if (!mapping.permissions.starts_with("rw")) continue;
      const diagnose::Bytes part =
          memory.read(mapping.begin, std::min(mapping.end - mapping.begin, most_bytes));
      bytes.append(part.begin(), part.end());
    }
    return std::hash<std::string>()(bytes);
  }

  record::ProcessId process_;
  diagnose::Unwinder unwinder_;
  std::map<std::string, Seen> by_state_;
  std::set<std::string> places_;
  std::size_t looks_ = 0;
  std::optional<Traffic> first_traffic_;
  std::optional<std::size_t> first_globals_;
  launch::Descriptor returns_;
  bool have_globals_changed_ = false;
  bool has_moved_ = false;
  bool has_ended_ = false;
};

// Gives nothing if a rank moves before `settled`.
std::optional<std::vector<Snapshot>> watch(const std::vector<LocalRank>& ranks, diagnose::Symbols& symbols,
                                           diagnose::Sampler& sampler, std::chrono::milliseconds time,
                                           Clock::time_point settled) {
  std::list<ObservedRank> all;
  for (const LocalRank& rank : ranks) all.emplace_back(rank.process, symbols);

  const Clock::time_point end = Clock::now() + time;
  bool is_last = false;
  for (int count = 0; !is_last; ++count) {
    const Clock::time_point start = Clock::now();
    is_last = start >= end && count > 0;
    std::vector<ObservedRank*> open;
    std::vector<pid_t> ids;
    for (ObservedRank& rank : all) {
      if (rank.needs_look()) ids.push_back(open.emplace_back(&rank)->id());
    }
    if (open.empty()) break;
    const std::vector<diagnose::ProcessSample> samples = sampler.sample(ids);
    for (std::size_t i = 0; i < open.size(); ++i) open[i]->add(samples[i], is_last);
    if (start < settled && std::ranges::any_of(all, &ObservedRank::has_moved)) return std::nullopt;
    if (!is_last) std::this_thread::sleep_until(std::min(start + time / looks_in_all, end));
  }
  std::vector<Snapshot> snapshots;
  for (const ObservedRank& rank : all) snapshots.push_back(rank.result());
  return snapshots;
}

}  // namespace

std::vector<Snapshot> observe(const std::vector<LocalRank>& ranks, std::chrono::milliseconds time) {
  diagnose::Symbols symbols(launch::Adviser().rules());
  diagnose::Sampler sampler;
  for (Clock::time_point settled = Clock::now() + settling_time;; settled = {}) {
    if (auto snapshots = watch(ranks, symbols, sampler, time, settled)) return std::move(*snapshots);
    std::this_thread::sleep_until(settled);
  }
}

}  // namespace mpimedic::inspect
