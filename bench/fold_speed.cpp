// Folds the records of 10,000 synthetic ranks as `run` does, from their bytes to the text.
#include <fmt/core.h>

#include <algorithm>
#include <chrono>

#include "diagnose/finding_text.hpp"
#include "diagnose/job/job_diagnosis.hpp"
#include "launch/process/record_filter.hpp"
#include "launch/watch/fold.hpp"
#include "launch/watch/stack_records.hpp"

namespace {

using namespace mpimedic;

constexpr int ranks = 10'000;
constexpr int neighbours = 26;

std::string record(int rank, const char* event, const std::string& rest) {
  return fmt::format("{}{} rank={} {}\n", launch::record_start("0"), event, rank, rest);
}

std::string crash(int rank) {
  return record(rank, "evidence", fmt::format("| SIGSEGV in process {}", 1000 + rank)) +
         record(rank, "crash",
                fmt::format(
                    "cause=stack-overflow confidence=certain signal=11 time={} fatal=1 | overflow at a.c:{}",
                    rank + 1, rank % 50)) +
         record(rank, "ended", fmt::format("signal=11 time={} host=node{}", 2 * ranks + rank, rank / 128));
}

// Every rank waits for all its neighbours in a halo exchange, and none has sent.
std::string deadlock(int rank) {
  std::string pending;
  std::string channels;
  for (int i = 1; i <= neighbours; ++i) {
    const int peer = (rank + (i % 2 == 0 ? i / 2 : ranks - (i + 1) / 2)) % ranks;
    pending += fmt::format("{}MPI_Irecv:r:1:{}:7:100", i > 1 ? "," : "", peer);
    channels += fmt::format("{}1:{}:7:99:100", i > 1 ? "," : "", peer);
  }
  return record(rank, "traffic", "part=1 pending=" + pending) +
         record(rank, "wait",
                fmt::format("why=signal state=waiting ms=60000 call=MPI_Waitall needs=all more=0 exact=1 "
                            "threads=0 comms=1:{}:{}:5: channels={} parts=1 | a.c:9",
                            rank, ranks, channels));
}

// Each has twelve frames. Every tenth rank has a stack of its own, and rank 7 is the one that they wait for.
std::string stacks(int rank) {
  const bool is_stuck = rank == 7;
  diagnose::Snapshot snapshot{fmt::format("node{}", rank / 128), 1000 + rank,
                              is_stuck ? record::Activity::computing : record::Activity::blocked,
                              is_stuck ? "computing" : "waiting in MPI_Barrier",
                              is_stuck ? "" : "MPI_Barrier"};
  for (int level = 0; level < 12; ++level) {
    snapshot.frames.push_back({.function = fmt::format("solver::Multigrid<double>::level_{}(Grid&)", level),
                               .file = "/home/user/solver/src/multigrid.cpp",
                               .line = static_cast<std::uint32_t>(
                                   level == 0 && (rank % 10 == 0 || is_stuck) ? 100 + rank : 1 + level),
                               .owner = diagnose::Owner::program});
  }
  const std::string position =
      is_stuck ? fmt::format("state=outside ms=60000 comms=1:{}:{}:5: parts=0", rank, ranks)
               : fmt::format(
                     "state=waiting ms=60000 call=MPI_Barrier needs=all more=0 exact=1 threads=0 "
                     "comms=1:{}:{}:6: pending=MPI_Barrier:c:1:-1:0:6 parts=0 | a.c:9",
                     rank, ranks);
  return record(rank, "wait", "why=signal " + position) + launch::snapshot_lines("0", rank, {}, snapshot);
}

void measure(const char* name, std::string (*records_of)(int)) {
  std::string input;
  for (int rank = 0; rank < ranks; ++rank)
    input += record(rank, "attach", fmt::format("size={} abi=mpich | MPICH", ranks));
  for (int rank = 0; rank < ranks; ++rank) input += records_of(rank);

  const auto start = std::chrono::steady_clock::now();
  launch::Fold fold;
  launch::RecordFilter filter({"0", {}},
                              [&](const launch::RankRecord& one) { return fold.add(one).value_or(""); });
  std::string text;
  constexpr std::size_t block = 64 << 10;
  for (std::size_t at = 0; at < input.size(); at += block)
    filter.feed(std::string_view(input).substr(at, block), text);
  const diagnose::JobDiagnosis diagnosis =
      diagnose::diagnose_job(fold.facts(), fold.positions().facts(), {.failed = true}, {},
                             [](const std::string& site) { return site; });
  text += diagnose::findings_text(diagnosis.findings, "");
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  fmt::print("{:<10} {:5.1f} MB of records  {:.2f} s  {} lines: {:.30}\n", name,
             static_cast<double>(input.size()) / 1e6, time.count(), std::ranges::count(text, '\n'), text);
}

}  // namespace

int main() {
  measure("crashes", crash);
  measure("deadlock", deadlock);
  measure("stacks", stacks);
}
