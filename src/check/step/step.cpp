#include "check/step/step.hpp"

#include <fmt/core.h>
#include <sys/wait.h>

#include <algorithm>

#include "check/step/tasks.hpp"
#include "diagnose/wording.hpp"
#include "launch/line/options.hpp"
#include "launch/system/failure.hpp"
#include "launch/system/text.hpp"
#include "record/ranges.hpp"

namespace mpimedic::check {
namespace {

namespace protocol = record::probe;

// "all", or ranges such as "0-3,7".
bool includes(std::string_view ranks, int rank) {
  bool is_included = ranks == "all";
  record::for_each_range(ranks, [&](int first, int last) { is_included |= first <= rank && rank <= last; });
  return is_included;
}

// Makes this rank's changes to the process, and returns the task as it applies to this rank.
protocol::Task take_up(protocol::Task task, int rank) {
  std::erase_if(task.changes,
                [rank](const protocol::ForRanks& change) { return !includes(change.on, rank); });
  for (protocol::ForRanks& change : task.changes) {
    for (const std::string& setting : std::exchange(change.set, {})) {
      const auto [name, value] = launch::assignment_in(setting);
      setenv(std::string(name).c_str(), std::string(value).c_str(), 1);
    }
    for (const std::string& name : std::exchange(change.unset, {})) unsetenv(name.c_str());
    for (const std::string& limit : std::exchange(change.limit, {}))
      set_limit(launch::assignment_in(limit).name, launch::assignment_in(limit).value);
  }
  return task;
}

int carry_out(const launch::Command& words) {
  const auto flags =
      std::ranges::find_if(words, [](const std::string& word) { return word.starts_with("--"); });
  const auto end = std::find(flags, words.end(), "--");
  std::map<std::string_view, std::string> insertion;
  for (auto word = flags; word != end; ++word) {
    const auto [flag, value] = launch::assignment_in(*word);
    insertion[flag] = value;
  }
  const auto task = Message(launch::Command(words.begin(), flags)).as<protocol::Task>();
  if (!task || end == words.end() || end + 1 == words.end() || insertion[launch::flag::run_id].empty())
    throw launch::Failure(fmt::format("{} is a part of `mpimedic check`, which starts it", step_verb));

  const Reporter reporter(insertion[launch::flag::run_id]);
  const Step step{take_up(*task, reporter.rank()),
                  {end + 1, words.end()},
                  {insertion[launch::flag::search_first], insertion.contains(launch::flag::search_here)},
                  reporter};
  reporter.send(protocol::Hello{});
  if (task->work == protocol::Work::hello) return 0;
  if (task->work == protocol::Work::scout ? scout(step) : run_probe(step)) return 0;
  // A launcher that sees a rank fail may drop what the ranks have said. `check` ends the job once it has read
  // it.
  step.waiter.wait({}, Clock::now() + std::chrono::seconds(2));
  return 1;
}

}  // namespace

void set_limit(std::string_view name, std::string_view value) {
  const auto* known = std::ranges::find(protocol::limits, name, &protocol::LimitName::name);
  rlimit limit{};
  if (known == protocol::limits.end() || getrlimit(known->resource, &limit) != 0) return;
  limit.rlim_cur = std::min(launch::parse_number<rlim_t>(value).value_or(RLIM_INFINITY), limit.rlim_max);
  setrlimit(known->resource, &limit);
}

std::string ending_text(int status) {
  return WIFSIGNALED(status) ? "was killed by " + diagnose::signal_name(WTERMSIG(status))
                             : fmt::format("exited with status {}", WEXITSTATUS(status));
}

int run_step(const launch::Command& words) {
  try {
    return carry_out(words);
  } catch (const Interrupted&) {
    // `check` has asked for it. Dying of the signal would make the launcher look for a fault.
    return 0;
  }
}

}  // namespace mpimedic::check
