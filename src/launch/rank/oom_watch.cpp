#include "launch/rank/oom_watch.hpp"

#include <fmt/core.h>

#include <csignal>
#include <thread>

#include "launch/system/text.hpp"

namespace mpimedic::launch {
namespace {

constexpr std::chrono::milliseconds interval{200};
constexpr std::chrono::milliseconds first_pause{4};
constexpr std::chrono::milliseconds last_pause_for_moves{2000};
// The kernel counts a kill just before it sends the signal.
constexpr std::chrono::milliseconds time_to_send_signal{10};
// A script lives on while the kernel frees its program's memory.
constexpr std::chrono::seconds script_delay{10};

// The signal stays pending for all the seconds that a large process takes to die.
bool is_being_killed(pid_t pid) {
  constexpr std::string_view key = "ShdPnd:\t";
  const std::string status = read_file(fmt::format("/proc/{}/status", pid));
  for (const std::string_view line : split(status, "\n")) {
    if (!line.starts_with(key)) continue;
    return (parse_number<std::uint64_t>(line.substr(key.size()), 16).value_or(0) >> (SIGKILL - 1) & 1) != 0;
  }
  return false;
}

}  // namespace

OomWatch::OomWatch() { watch(MemoryCgroup::own()); }

Ending OomWatch::wait(JobProcess& child) {
  // A wrapper may move the child into another cgroup, which it does soon.
  for (auto pause = first_pause; pause < last_pause_for_moves; pause += pause / 2) {
    if (const std::optional<Ending> ending = child.wait_for(std::min(pause, interval))) return *ending;
    follow(child.pid());
    look(child.pid());
  }
  while (others_kills_) {
    if (const std::optional<Ending> ending = child.wait_for(interval)) return *ending;
    look(child.pid());
  }
  return child.wait();
}

void OomWatch::watch(std::optional<MemoryCgroup> cgroup) {
  cgroup_ = std::move(cgroup);
  others_kills_ = cgroup_ ? cgroup_->oom_kills() : std::nullopt;
}

void OomWatch::follow(pid_t child) {
  std::optional<MemoryCgroup> now = MemoryCgroup::of(child);
  if (!now || (cgroup_ && cgroup_->directory() == now->directory())) return;
  // Version 1 lists a dying process at the top.
  if (!cgroup_ || !cgroup_->directory().starts_with(now->directory() + '/')) watch(std::move(now));
}

void OomWatch::look(pid_t child) {
  if (!cgroup_ || !others_kills_) return;
  const std::optional<std::uint64_t> kills = cgroup_->oom_kills();
  if (!kills || *kills <= *others_kills_) return;
  last_rise_ = Clock::now();
  std::this_thread::sleep_for(time_to_send_signal);
  if (!is_being_killed(child)) others_kills_ = kills;
}

std::optional<bool> OomWatch::explains(const Ending& ending) const {
  const std::optional<std::uint64_t> kills = cgroup_ ? cgroup_->oom_kills() : std::nullopt;
  if (!kills || !others_kills_) return std::nullopt;
  const bool rose = *kills > *others_kills_;
  if (ending.exit_status == 128 + SIGKILL)
    return rose || (last_rise_ && Clock::now() - *last_rise_ < script_delay);
  return rose && ending.signal == SIGKILL;
}

}  // namespace mpimedic::launch
