#include "guard/watch/effort.hpp"

#include <algorithm>
#include <cstdlib>
#include <ctime>

#include "guard/ledger/thread_calls.hpp"
#include "record/system.hpp"
#include "record/writing.hpp"

namespace mpimedic::guard::watch {
namespace {

// Processor time between two polls. A bare loop takes a tenth of the first, and an interpreter's less than
// the second.
constexpr double bare_loop_ns = 400;
constexpr double work_ns = 5000;
// Of a core. Less than this is a thread that mostly sleeps.
constexpr double running_share = 0.1;
// The same on a crowded node, where the threads in MPI get no more than that themselves.
constexpr double least_running_share = 0.01;
// More than the log of a loop that never ends.
constexpr std::uint64_t least_file_bytes = 1 << 20;

// An MPI that waits may read and write a few bytes again and again, to wake itself.
constexpr std::uint64_t least_bytes_per_call = 256;

// Pipes, terminals and sockets do not count here, and neither do pages that are in memory already.
std::uint64_t stored_and_loaded_bytes() {
  const std::string counts = record::read_file("/proc/self/io");
  return record::number_named(counts, "\nread_bytes:") + record::number_named(counts, "\nwrite_bytes:");
}

// What pthread_getcpuclockid gives, without the danger of a thread that has ended.
clockid_t cpu_clock_of(int thread) { return static_cast<clockid_t>(~static_cast<unsigned>(thread) << 3 | 6); }

}  // namespace

EffortMeter::Sample EffortMeter::Sample::now() {
  using record::clock_ns;
  Sample sample{clock_ns(CLOCK_MONOTONIC),           0,
                stored_and_loaded_bytes(),           {},
                record::Transfers::in("/proc/self"), record::written_by_descendants(getpid())};
  for (const ledger::ThreadCall& thread : ledger::thread_calls()) {
    const int id = thread.thread;
    sample.threads.push_back({id, static_cast<std::int64_t>(thread.polls.get()), thread.polling_ns.get(),
                              id != 0 ? clock_ns(cpu_clock_of(id)) : 0, thread.inside()});
  }
  sample.cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID) - clock_ns(CLOCK_THREAD_CPUTIME_ID);
  return sample;
}

void EffortMeter::restart() { start_ = Sample::now(); }

Effort EffortMeter::read() const {
  const Sample end = Sample::now();
  if (end.file_bytes >= start_.file_bytes + least_file_bytes) return Effort::working;
  // A rank in MPI may have a child too, such as a monitor that its wrapper has started.
  const bool waits_for_child = end.written_by_children > start_.written_by_children &&
                               std::ranges::none_of(end.threads, &Thread::inside);
  const std::uint64_t bytes = end.transfers.bytes - start_.transfers.bytes;
  if (bytes >=
          std::max(least_file_bytes, least_bytes_per_call * (end.transfers.calls - start_.transfers.calls)) ||
      waits_for_child)
    return Effort::working;
  const auto elapsed_ns = static_cast<double>(end.time_ns - start_.time_ns);
  double in_mpi_ns = 0;
  bool uses_mpi = false;
  Effort effort = Effort::none;
  for (std::size_t i = 0; i < std::min(start_.threads.size(), end.threads.size()); ++i) {
    const Thread& before = start_.threads[i];
    const Thread& after = end.threads[i];
    const auto polls = static_cast<double>(after.polls - before.polls);
    if (after.id != before.id || (polls == 0 && !after.inside)) continue;
    uses_mpi = true;
    const auto cpu_ns = static_cast<double>(after.cpu_ns - before.cpu_ns);
    in_mpi_ns += cpu_ns;
    if (polls == 0) continue;
    // On a crowded node the clock also runs while others have the core.
    const double share = cpu_ns / elapsed_ns;
    const double gap_ns = (elapsed_ns - static_cast<double>(after.polling_ns - before.polling_ns)) / polls;
    if (gap_ns * share >= work_ns && share >= running_share) return Effort::working;
    if (gap_ns * share >= bare_loop_ns) effort = Effort::unclear;
  }
  const double others_ns = static_cast<double>(end.cpu_ns - start_.cpu_ns) - in_mpi_ns;
  const bool others_run = others_ns >= std::max(running_share * in_mpi_ns, least_running_share * elapsed_ns);
  return uses_mpi && others_run ? Effort::unclear : effort;
}

}  // namespace mpimedic::guard::watch
