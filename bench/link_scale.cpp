// Carries the records of 10,000 simulated ranks to one `run`, which may open 1,024 files. Each rank has a
// real keeper's end of the link, with a socket of its own. All of them start, answer and end at once.
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <algorithm>
#include <deque>

#include "launch/link/collector.hpp"
#include "launch/link/uplink.hpp"
#include "launch/process/rank_record.hpp"
#include "launch/watch/fold.hpp"

namespace {

using namespace mpimedic::launch;
using namespace std::chrono_literals;
using Clock = Service::Clock;

constexpr int ranks = 10'000;
constexpr int ranks_per_process = 500;
constexpr int frames = 30;

// Returns whether the keeper goes on.
bool answer(Uplink& keeper, int rank, std::string_view question) {
  if (question == "end") {
    keeper.send(fmt::format("summary rank={} launch=1 mpi=1 staged_calls=1 | staged", rank));
  } else {
    for (int frame = 0; frame < frames; ++frame)
      keeper.send(fmt::format("frame rank={} launch=1 depth={} | {:>100}", rank, frame, "solver.f90:120"));
  }
  keeper.finish_answer();
  return question != "end";
}

void simulate(const Contact& contact, int first_rank) {
  std::deque<Uplink> keepers;
  std::vector<bool> has_ended(ranks_per_process);
  for (int rank = first_rank; rank < first_rank + ranks_per_process; ++rank) {
    Uplink& keeper = keepers.emplace_back(contact, [](auto&&... /*unused*/) {});
    keeper.send(fmt::format("init rank={} launch=1 process={} | MPICH", rank, rank));
    keeper.send(
        fmt::format("attach rank={} launch=1 size={} abi=mpich process={} | MPICH", rank, ranks, rank));
  }
  for (bool is_done = false; !is_done;) {
    std::vector<pollfd> events;
    Clock::time_point due = Service::never;
    for (const Uplink& keeper : keepers) {
      keeper.add_awaited(events);
      due = std::min(due, keeper.due());
    }
    if (events.size() < keepers.size()) return;
    poll(events.data(), events.size(), Service::timeout_ms(due));
    is_done = true;
    for (std::size_t index = 0; index < keepers.size(); ++index) {
      Uplink& keeper = keepers[index];
      if (events[index].revents != 0 || keeper.due() <= Clock::now()) keeper.advance();
      if (const auto question = keeper.take_question())
        has_ended[index] = !answer(keeper, first_rank + static_cast<int>(index), *question);
      is_done = is_done && has_ended[index] && keeper.has_confirmed(keeper.sent());
    }
  }
}

double processor_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

}  // namespace

int main() {
  const rlimit files{1024, 1024};
  setrlimit(RLIMIT_NOFILE, &files);
  Fold fold;
  std::size_t records = 0, bytes = 0;
  Collector run("0", Collector::Reach::this_node, [&](std::string_view body) {
    if (const auto record = parse_record(body)) fold.add(*record);
    ++records;
    bytes += body.size() + 1;
  });
  const auto measure = [&](const char* name, int records_per_rank, const std::function<void()>& start) {
    const Clock::time_point started_at = Clock::now();
    const double used_before = processor_seconds();
    const std::size_t expected = std::size_t{ranks} * records_per_rank;
    records = bytes = 0;
    start();
    run.serve(60s, [&] { return records >= expected; });
    fmt::print("{:<7} {:6} of {:6} records  {:4.1f} MB  {:.2f} s, with {:.2f} s of processor time in run\n",
               name, records, expected, static_cast<double>(bytes) / 1e6,
               std::chrono::duration<double>(Clock::now() - started_at).count(),
               processor_seconds() - used_before);
  };

  measure("start", 2, [&] {
    for (int first = 0; first < ranks; first += ranks_per_process) {
      if (fork() != 0) continue;
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      simulate(run.contact().value_or(Contact{}), first);
      _exit(0);
    }
  });
  measure("stacks", frames, [&] { run.ask_all("stacks"); });
  measure("end", 1, [&] { run.ask_all("end"); });
  // A confirmation may still have been lost.
  for (pid_t ended = 0; ended >= 0; ended = waitpid(-1, nullptr, WNOHANG)) run.serve(10ms);
}
