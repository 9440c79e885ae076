#include "launch/watch/hang_killer.hpp"

#include <thread>

namespace mpimedic::launch {
namespace {

using namespace std::chrono_literals;

// For the job to end its processes in its own way. A shell with a trap never does.
constexpr auto head_start = 2s;

}  // namespace

HangKiller::HangKiller(JobProcess& job, Descendants& descendants) : job_(job), descendants_(descendants) {
  descendants_.follow(job.pid(), job.witness_pid());
}

bool HangKiller::end_ranks(const std::set<record::ProcessId>& ranks) {
  bool found = false;
  for (const record::ProcessId& process : descendants_.look()) {
    if (!ranks.contains(process)) continue;
    ask(process);
    found = true;
  }
  return found;
}

void HangKiller::end_job() {
  job_asked_at_ = Clock::now();
  for (const record::ProcessId& process : descendants_.look()) {
    if (process.id == job_.pid()) deadlines_[process] = *job_asked_at_ + launcher_patience;
  }
  job_.send(SIGTERM);
}

void HangKiller::tick() {
  descendants_.reap_orphans();
  if (job_asked_at_) {
    const std::set<record::ProcessId>& running = descendants_.look();
    if (Clock::now() - *job_asked_at_ > head_start) {
      for (const record::ProcessId& process : running) ask(process);
    }
    if (Clock::now() - *job_asked_at_ > launcher_patience) job_.send(SIGKILL);
  }
  kill_overdue();
}

void HangKiller::finish() {
  if (!job_asked_at_) return;
  // Not even SIGKILL ends a process that waits for a lost file server.
  const Clock::time_point give_up_at = Clock::now() + 2 * launcher_patience;
  for (; Clock::now() < give_up_at; std::this_thread::sleep_for(20ms)) {
    const std::set<record::ProcessId>& running = descendants_.look();
    descendants_.reap_orphans();
    if (running.empty()) return;
    for (const record::ProcessId& process : running) ask(process);
    kill_overdue();
  }
}

void HangKiller::ask(const record::ProcessId& process) {
  const Clock::time_point deadline = job_asked_at_.value_or(Clock::now()) + launcher_patience;
  if (!deadlines_.try_emplace(process, deadline).second) return;
  descendants_.send(process, SIGTERM);
  // A stopped process takes no signal but SIGKILL.
  descendants_.send(process, SIGCONT);
}

void HangKiller::kill_overdue() const {
  for (const auto& [process, deadline] : deadlines_) {
    if (Clock::now() > deadline) descendants_.send(process, SIGKILL);
  }
}

}  // namespace mpimedic::launch
