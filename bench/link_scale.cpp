// Carries the records of 10,000 simulated ranks to one `run`, which may open 1,024 files. Each rank has a
// real keeper's end of the link, with a socket of its own. All of them start, answer and end at once.
#include <fmt/core.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include <algorithm>
#include <csignal>
#include <deque>
#include <span>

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

void answer(Uplink& keeper, int rank, std::string_view question) {
  if (question == "end") {
    keeper.send(fmt::format("summary rank={} launch=1 mpi=1 staged_calls=1 | staged", rank));
  } else {
    for (int frame = 0; frame < frames; ++frame)
      keeper.send(fmt::format("frame rank={} launch=1 depth={} | {:>100}", rank, frame, "solver.f90:120"));
  }
  keeper.finish_answer();
}

[[noreturn]] void simulate(const Contact& contact, int first_rank) {
  std::deque<Uplink> keepers;
  for (int rank = first_rank; rank < first_rank + ranks_per_process; ++rank) {
    Uplink& keeper = keepers.emplace_back(contact, [](auto&&... /*unused*/) {});
    keeper.send(fmt::format("init rank={} launch=1 process={} | MPICH", rank, rank));
    keeper.send(
        fmt::format("attach rank={} launch=1 size={} abi=mpich process={} | MPICH", rank, ranks, rank));
  }
  const Descriptor sockets(epoll_create1(0));
  for (std::size_t index = 0; index < keepers.size(); ++index) {
    std::vector<pollfd> own;
    keepers[index].add_awaited(own);
    epoll_event event{EPOLLIN, {.u64 = index}};
    epoll_ctl(sockets.get(), EPOLL_CTL_ADD, own.at(0).fd, &event);
  }
  // Until `run` ends, and takes this process with it.
  for (Clock::time_point due = Clock::now();;) {
    const auto serve = [&](std::size_t index) {
      Uplink& keeper = keepers[index];
      keeper.advance();
      if (const auto question = keeper.take_question()) {
        answer(keeper, first_rank + static_cast<int>(index), *question);
        keeper.advance();
      }
    };
    std::array<epoll_event, ranks_per_process> events;
    const int ready = epoll_wait(sockets.get(), events.data(), events.size(), Service::timeout_ms(due));
    for (const epoll_event& event : std::span(events).first(std::max(ready, 0))) {
      serve(event.data.u64);
      due = std::min(due, keepers[event.data.u64].due());
    }
    const Clock::time_point now = Clock::now();
    if (now < due) continue;
    due = Service::never;
    for (std::size_t index = 0; index < keepers.size(); ++index) {
      if (keepers[index].due() <= now) serve(index);
      due = std::min(due, keepers[index].due());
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
    }
  });
  measure("stacks", frames, [&] { run.ask_all("stacks"); });
  measure("end", 1, [&] { run.ask_all("end"); });
}
