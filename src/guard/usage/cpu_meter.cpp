#include "guard/usage/cpu_meter.hpp"

#include <unistd.h>

#include "record/processes.hpp"
#include "record/watchdog_question.hpp"

namespace mpimedic::guard::usage {
namespace {

// A program may start a thread for each task.
constexpr std::size_t most_threads_kept = 4096;

// Of all the node's CPUs together. Only the first line is read, since the rest is long on a large node.
std::uint64_t idle_ticks() {
  std::array<char, 256> line{};
  const int file = open("/proc/stat", O_RDONLY | O_CLOEXEC);
  if (file < 0) return 0;
  const bool is_read = ::read(file, line.data(), line.size() - 1) > 0;
  close(file);
  const std::vector<std::string_view> words = record::split(line.data(), " ");
  constexpr std::size_t idle_column = 5;  // two spaces follow the name
  std::uint64_t ticks = 0;
  if (is_read && words.size() > idle_column) record::read_value(words[idle_column], ticks);
  return ticks;
}

}  // namespace

void CpuMeter::start() {
  look();
  for (auto& [id, thread] : threads_) thread.first = thread.last;
  first_idle_ticks_ = idle_ticks();
}

void CpuMeter::look() {
  for (const record::ProcessStatus& status : record::threads_of(getpid())) {
    const int id = status.process.id;
    if (status.name.starts_with(record::watchdog_thread_name) && id != getpid()) {
      threads_.erase(id);
      continue;
    }
    const std::string accounts = record::read_file("/proc/self/task/" + std::to_string(id) + "/schedstat");
    const std::vector<std::string_view> words = record::split(accounts, " ");
    if (words.size() < 2 || (threads_.size() >= most_threads_kept && !threads_.contains(id))) continue;
    Thread& thread = threads_[id];
    record::read_value(words[0], thread.last.running_ns);
    record::read_value(words[1], thread.last.queued_ns);
    if (const record::CpuSet cpus = record::cpus_of(id); cpus.any()) thread.cpus = cpus;
  }
}

CpuMeter::Reading CpuMeter::read(std::int64_t elapsed_ns) const {
  Reading reading;
  record::CpuSet cpus;
  std::int64_t longest_ns = 0;
  for (const auto& [id, thread] : threads_)
    longest_ns = std::max(longest_ns, thread.last.running_ns - thread.first.running_ns);
  for (const auto& [id, thread] : threads_) {
    const std::int64_t running = thread.last.running_ns - thread.first.running_ns;
    const std::int64_t queued = thread.last.queued_ns - thread.first.queued_ns;
    // One that only wakes now and then may still wait long on a crowded CPU.
    if (running + queued < elapsed_ns / 10 || running < std::max(longest_ns / 8, elapsed_ns / 500)) continue;
    ++reading.threads;
    reading.running_ns += running;
    reading.queued_ns += queued;
    cpus |= thread.cpus;
  }
  reading.cpus = record::cpus_text(cpus);
  const std::uint64_t idle = idle_ticks();
  if (idle > first_idle_ticks_ && elapsed_ns > 0) {
    const double idle_s =
        static_cast<double>(idle - first_idle_ticks_) / static_cast<double>(sysconf(_SC_CLK_TCK));
    // An idle CPU still does a little.
    reading.idle_cpus = static_cast<int>(idle_s * 1e9 / static_cast<double>(elapsed_ns) + 0.25);
  }
  return reading;
}

}  // namespace mpimedic::guard::usage
