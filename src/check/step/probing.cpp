// Runs the probe, passes its messages on, and speaks for it when it dies or hangs.
#include <fcntl.h>
#include <fmt/core.h>

#include <cstring>
#include <fstream>

#include "check/parts.hpp"
#include "check/scratch.hpp"
#include "check/step/tasks.hpp"
#include "launch/system/text.hpp"
#include "launch/system/warden.hpp"
#include "record/settings.hpp"

namespace mpimedic::check {
namespace {

using record::Result;

// A site's module may have preloaded the guard, with any settings.
void set_guard(const Step& step) {
  std::string others;
  for (const std::string_view entry : launch::split(launch::environment_value("LD_PRELOAD"), " :")) {
    if (!entry.empty() && launch::file_name(entry) != launch::file_name(launch::guard_library()))
      others.append(others.empty() ? "" : ":").append(entry);
  }
  setenv("LD_PRELOAD", others.c_str(), 1);
  if (step.task.number("staged") == 0) return;
  namespace variable = record::variable;
  for (const char* name : {variable::hang_after, variable::kill_on_hang, variable::fix}) unsetenv(name);
  setenv(variable::gpu_mode, "stage", 1);
  setenv(variable::tell_setup, "1", 1);
  setenv(variable::run_id, step.reporter.run_id().c_str(), 1);
  launch::preload_guard();
}

int become_probe(const Step& step, const std::string& probe, int channel) {
  set_guard(step);
  if (const std::string hints = step.task.text("hints"); !hints.empty()) {
    const std::string file = fmt::format("{}/hints{}", step.task.text("directory"), step.reporter.rank());
    std::ofstream(file) << hints << '\n';
    setenv("ROMIO_HINTS", file.c_str(), 1);
  }
  // Crashes are expected here.
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  launch::Command words = Message(step.task).add("channel", dup(channel)).words();
  words.insert(words.begin(), probe);
  return launch::start_failure_status(launch::execute(probe, words));
}

class ProbeWatch {
 public:
  explicit ProbeWatch(const Step& step) : step_(step), limit_(step.time_limit("start_ms")) {}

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
      const double seconds = std::chrono::duration<double>(limit_).count();
      if (ready < 0)
        return die(Result::timeout, fmt::format("the probe was still waiting after {:g} s", seconds));
      return die(Result::crash, "the probe " + ending_text(probe.wait()));
    }
  }

 private:
  bool take(const Message& message) {
    if (message.kind() == record::probe::beat) {
      cell_ = message.number("cell");
      limit_ = step_.time_limit("cell_ms");
      return true;
    }
    is_done_ = message.kind() == record::probe::done;
    step_.reporter.send(message);
    return message.kind() != record::probe::death;
  }

  bool die(Result result, const std::string& detail) const {
    step_.reporter.send(Message(record::probe::death)
                            .add("cell", cell_)
                            .add("result", name_of(result))
                            .add("detail", detail));
    return false;
  }

  const Step& step_;
  std::chrono::milliseconds limit_;
  std::int64_t cell_ = -1;
  bool is_done_ = false;
};

}  // namespace

bool run_probe(const Step& step) {
  const std::string directory = step.task.text("directory");
  std::optional<ScratchRemover> remover;
  if (!directory.empty()) {
    const int error = mkdir(directory.c_str(), S_IRWXU) == 0 ? 0 : errno;
    if (!ScratchRemover::is_own_directory(directory)) {
      step.reporter.send(Message(record::probe::no_directory).add("detail", std::strerror(error)));
      return false;
    }
    if (record::is_first_on_node()) remover.emplace(directory);
  }

  std::array<int, 2> ends{};
  launch::checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "open a socket");
  const launch::Descriptor ours(ends[0]);
  launch::Descriptor theirs(ends[1]);
  const std::string probe = probe_program();
  launch::Warden warden([&] { return become_probe(step, probe, theirs.get()); }, {});
  theirs = {};
  return ProbeWatch(step).watch(warden, ours.get());
}

}  // namespace mpimedic::check
