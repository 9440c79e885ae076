// Runs the probe, passes its messages on, and speaks for it when it dies or hangs.
#include <fcntl.h>
#include <fmt/core.h>

#include <cstring>
#include <fstream>

#include "check/leftovers.hpp"
#include "check/parts.hpp"
#include "check/step/tasks.hpp"
#include "launch/system/text.hpp"
#include "launch/system/warden.hpp"
#include "record/settings.hpp"

namespace mpimedic::check {
namespace {

using record::Result;

// A site's module may have preloaded the guard, with any settings.
void set_guard(const Step& step) {
  const std::string others =
      launch::without_library(launch::environment_value("LD_PRELOAD"), launch::guard_library());
  setenv("LD_PRELOAD", others.c_str(), 1);
  if (!step.task.staged) return;
  namespace variable = record::variable;
  for (const char* name :
       {variable::hang_after, variable::kill_on_hang, variable::fix, variable::wait_for_gpu})
    unsetenv(name);
  setenv(variable::gpu_mode, "stage", 1);
  setenv(variable::tell_setup, "1", 1);
  setenv(variable::run_id, step.reporter.run_id().c_str(), 1);
  launch::preload_guard();
}

int become_probe(const Step& step, const std::string& probe, int channel) {
  set_guard(step);
  if (!step.task.hints.empty()) {
    const std::string file = fmt::format("{}/hints{}", step.task.directory, step.reporter.rank());
    std::ofstream(file) << step.task.hints << '\n';
    setenv("ROMIO_HINTS", file.c_str(), 1);
  }
  // Crashes are expected here.
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  record::probe::Task task = step.task;
  task.channel = dup(channel);
  launch::Command words = Message(task).words();
  words.insert(words.begin(), probe);
  return launch::start_failure_status(launch::execute(probe, words));
}

class ProbeWatch {
 public:
  ProbeWatch(const Step& step, Leftovers& leftovers)
      : step_(step),
        leftovers_(leftovers),
        cells_(record::probe::cells_in(step.task.cells)),
        limit_(step.start_limit()) {}

  bool watch(launch::Warden& probe, int channel) {
    MessageReader reader(channel);
    for (;;) {
      const int ready =
          step_.waiter.wait({reader.is_open() ? channel : -1, probe.descriptor()}, Clock::now() + limit_);
      if (ready == channel) {
        for (const Message& message : reader.read()) {
          if (!take(message)) return false;
        }
        continue;
      }
      // All that was asked for is known then, however MPI_Finalize goes.
      if (is_done_) return true;
      if (ready < 0 && extensions_ < most_extensions && may_be_starved()) {
        ++extensions_;
        continue;
      }
      const double seconds = std::chrono::duration<double>(limit_).count() * (1 + extensions_);
      if (ready < 0)
        return die(Result::timeout, fmt::format("the test program was still waiting after {:g} s", seconds));
      return die(Result::crash, "the test program " + ending_text(probe.wait()));
    }
  }

 private:
  static constexpr int most_extensions = 4;

  bool is_on_device() const {
    return cell_ >= 0 && cell_ < std::ssize(cells_) && is_device_memory(cells_[cell_].memory);
  }

  // With more runnable processes than CPUs, each hand-off between ranks costs a time slice. A hang is what
  // device memory often ends in, so those cells get no more time.
  bool may_be_starved() const {
    if (is_on_device()) return false;
    // "0.12 0.15 0.17 RUNNABLE/ALL PID", where this process is one of the runnable.
    const std::string load = launch::read_file("/proc/loadavg");
    const auto fields = launch::split(load, " /");
    return fields.size() > 3 && launch::parse_number<long>(fields[3]) > sysconf(_SC_NPROCESSORS_ONLN) + 1;
  }

  bool take(const Message& message) {
    if (const auto beat = message.as<record::probe::Beat>()) {
      cell_ = beat->cell;
      limit_ = std::chrono::milliseconds(is_on_device() ? step_.task.gpu_cell_ms : step_.task.cell_ms);
      extensions_ = 0;
      return true;
    }
    leftovers_.hear(message);
    is_done_ = is_done_ || message.is<record::probe::Done>();
    step_.reporter.send(message);
    return !message.is<record::probe::Death>();
  }

  bool die(Result result, const std::string& detail) const {
    step_.reporter.send(record::probe::Death{cell_, result, detail});
    return false;
  }

  const Step& step_;
  Leftovers& leftovers_;
  std::vector<record::Cell> cells_;
  std::chrono::milliseconds limit_;
  int extensions_ = 0;
  std::int64_t cell_ = -1;
  bool is_done_ = false;
};

}  // namespace

bool run_probe(const Step& step) {
  const std::string& directory = step.task.directory;
  Leftovers leftovers;
  if (!directory.empty()) {
    const int error = mkdir(directory.c_str(), S_IRWXU) == 0 ? 0 : errno;
    if (!is_own_directory(directory)) {
      step.reporter.send(record::probe::NoDirectory{std::strerror(error)});
      return false;
    }
    if (record::is_first_on_node()) leftovers.set_directory(directory);
  }

  std::array<int, 2> ends{};
  launch::checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "open a socket");
  const launch::Descriptor ours(ends[0]);
  launch::Descriptor theirs(ends[1]);
  const std::string probe = probe_program();
  launch::Warden warden([&] { return become_probe(step, probe, theirs.get()); }, {});
  theirs = {};
  return ProbeWatch(step, leftovers).watch(warden, ours.get());
}

}  // namespace mpimedic::check
