#include "guard/usage/usage.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>
#include <random>

#include "guard/ledger/thread_calls.hpp"
#include "guard/process/activity.hpp"
#include "guard/process/failure.hpp"
#include "guard/process/lifetime.hpp"
#include "guard/process/settings.hpp"
#include "guard/usage/cpu_meter.hpp"
#include "guard/usage/network.hpp"
#include "record/system.hpp"
#include "record/writing.hpp"

namespace mpimedic::guard::usage {
namespace {

// A look takes the rank's CPU for some microseconds. With these, the first five seconds get 500 samples, and
// each later doubling of the time 350.
constexpr std::int64_t shortest_gap_ns = 10'000'000, gaps_in_elapsed_time = 500;

constinit std::atomic<pid_t> measured_process{0};

std::string own_status() { return record::read_file("/proc/self/status"); }

std::uint64_t bytes_named(const std::string& status, std::string_view name) {
  return record::number_named(status, name) << 10;
}

// 0 for none.
std::uint64_t address_limit() {
  rlimit limit{};
  return getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY ? limit.rlim_cur : 0;
}

struct Meter {
  std::mutex mutex;
  std::int64_t start_ns = 0, last_ns = 0, next_threads_ns = 0;
  std::int64_t mpi_ns = 0, staging_ns = 0;
  std::uint64_t samples = 0;
  bool has_mpi_threads = false;
  // A fixed gap could keep step with the program's own loop.
  std::minstd_rand jitter{static_cast<unsigned>(getpid())};
  CpuMeter cpus;
  std::uint64_t most_shared_bytes = 0;

  // For threads and shared windows, which may be gone by MPI_Finalize.
  void look_around(const std::string& status) {
    cpus.look();
    most_shared_bytes =
        std::max(most_shared_bytes, bytes_named(status, "RssFile:") + bytes_named(status, "RssShmem:"));
  }

  void add_sample(bool is_in_mpi) {
    const std::int64_t now = record::clock_ns(CLOCK_MONOTONIC);
    const std::int64_t gap = now - std::exchange(last_ns, now);
    ++samples;
    if (is_in_mpi) mpi_ns += gap;
    if (is_in_mpi && activity::Copying::is_going_on()) staging_ns += gap;
  }
};

bool any_thread_is_in_mpi() {
  return std::ranges::any_of(ledger::thread_calls(), &ledger::ThreadCall::inside);
}

std::uint64_t microseconds(std::int64_t nanoseconds) {
  return static_cast<std::uint64_t>(nanoseconds) / 1000;
}

void add_memory(event::Usage& usage, const std::string& status) {
  usage.peak = bytes_named(status, "VmHWM:");
  usage.node_memory = static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  usage.address_peak = bytes_named(status, "VmPeak:");
  usage.address_limit = address_limit();
}

// A measurement is not worth a failure, as for lack of memory.
template <class Work>
void with_meter(const Work& work) {
  // After a fork, the lock may be held by a thread that is gone.
  if (measured_process != getpid()) return;
  attempt([&] {
    auto& meter = immortal<Meter>();
    const std::lock_guard lock(meter.mutex);
    if (measured_process != 0) work(meter);
  });
}

void report(bool is_in_mpi, const activity::OwnGpus& gpus) {
  with_meter([&](Meter& meter) {
    meter.add_sample(is_in_mpi);
    const std::string status = own_status();
    meter.look_around(status);
    const Network network = Network::now();
    measured_process = 0;
    const std::string host = record::host_name();
    const CpuMeter::Reading reading = meter.cpus.read(meter.last_ns - meter.start_ns);
    event::Usage usage{.host = host,
                       .samples = meter.samples,
                       .elapsed_us = microseconds(meter.last_ns - meter.start_ns),
                       .mpi_us = microseconds(meter.mpi_ns),
                       .staging_us = microseconds(meter.staging_ns),
                       .mpi_threads = meter.has_mpi_threads,
                       .threads = reading.threads,
                       .cpus = reading.cpus,
                       .running_us = microseconds(reading.running_ns),
                       .queued_us = microseconds(reading.queued_ns),
                       .idle_cpus = reading.idle_cpus,
                       .shared = meter.most_shared_bytes,
                       .tcp = {network.connections},
                       .network = network.opened,
                       .network_at_hand = network.at_hand,
                       .gpu = gpus.used,
                       .visible_gpus = gpus.visible};
    add_memory(usage, status);
    write_record(usage);
  });
}

}  // namespace

void start() {
  static constinit std::atomic<bool> has_started{false};
  if (!settings().under_run || has_started.exchange(true)) return;
  attempt([] {
    auto& meter = immortal<Meter>();
    meter.cpus.start();
    meter.start_ns = meter.last_ns = record::clock_ns(CLOCK_MONOTONIC);
    measured_process = getpid();
  });
}

std::int64_t sample() {
  // MPI_Init may end at any moment.
  std::int64_t gap = settings().under_run ? shortest_gap_ns : 0;
  with_meter([&](Meter& meter) {
    meter.add_sample(any_thread_is_in_mpi());
    meter.has_mpi_threads = meter.has_mpi_threads || std::ranges::any_of(ledger::thread_calls().subspan(1),
                                                                         &ledger::ThreadCall::inside);
    const std::int64_t elapsed = meter.last_ns - meter.start_ns;
    if (elapsed >= meter.next_threads_ns + 30 * shortest_gap_ns) {
      // A thread's first allocation makes glibc reserve 64 MiB of addresses, which the program may need.
      if (address_limit() == 0) meter.look_around(own_status());
      meter.next_threads_ns = elapsed + elapsed / 4;
    }
    const std::int64_t mean = std::max(shortest_gap_ns, elapsed / gaps_in_elapsed_time);
    gap = mean / 2 + mean * static_cast<std::int64_t>(meter.jitter() % 1024) / 1024;
  });
  return gap;
}

void report_at_finalize() {
  activity::OwnGpus gpus;
  if (settings().under_run) attempt([&] { gpus = activity::own_gpus(); });
  report(false, gpus);
}

// The thread that has got the signal may hold the driver's lock.
void report_at_signal() { report(any_thread_is_in_mpi(), {}); }

}  // namespace mpimedic::guard::usage
