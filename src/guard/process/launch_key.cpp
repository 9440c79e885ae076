#include "guard/process/launch_key.hpp"

#include <atomic>
#include <cerrno>

#include "guard/process/hash.hpp"
#include "record/processes.hpp"

namespace mpimedic::guard {
namespace {

// For all ranks of a launcher that names its launch in no known way.
constexpr std::uint64_t unnamed_launch = 1;

constinit std::atomic<std::uint64_t> key_of_launch{0};
constinit std::atomic<bool> started_by_rank{false};

record::ProcessId own_process() {
  return record::process_status(getpid()).value_or(record::ProcessStatus{}).process;
}

std::uint64_t key_of_process() {
  return Digest().add(record::host_name()).add(getpid()).add(own_process().started).value();
}

}  // namespace

void identify_launch() {
  if (key_of_launch != 0) return;
  const std::vector<record::Ancestor> ancestors = record::ancestors_of(getpid());
  started_by_rank = record::is_child_of_rank(ancestors);
  const std::string name = record::launch_name(ancestors, record::environment_value);
  key_of_launch = !name.empty()     ? Digest().add(name).value()
                  : own_rank() >= 0 ? unnamed_launch
                                    : key_of_process();
}

void correct_launch(int world_size) {
  identify_launch();
  if (world_size == 1) key_of_launch = key_of_process();
  if (world_size <= 1) return;
  // Its parent is only a wrapper that is linked to MPI.
  started_by_rank = false;
  if (key_of_launch == key_of_process()) key_of_launch = unnamed_launch;
}

std::uint64_t launch_key() { return key_of_launch; }
bool is_child_of_rank() { return started_by_rank; }

event::Process own_process_fields() {
  static utsname system{};
  uname(&system);
  return {.process = getpid(),
          .started = own_process().started,
          .program = Digest().add(record::link_target("/proc/self/exe")).value(),
          .command = std::string_view(program_invocation_short_name).substr(0, NAME_MAX),
          .host = system.nodename};
}

}  // namespace mpimedic::guard
