#include "guard/process/launch_key.hpp"

#include <atomic>
#include <cerrno>

#include "guard/process/hash.hpp"
#include "record/processes.hpp"

namespace mpimedic::guard {
namespace {

using record::environment_value;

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

// MPICH's Hydra tells its ranks no name, but all its proxies report to one port. Spawning makes a new group.
std::uint64_t key_from_hydra(const record::Ancestor& proxy) {
  const std::string words = record::read_file(proxy.directory + "/cmdline");
  Digest digest;
  digest.add(environment_value("I_MPI_HYDRA_UUID"));
  for (const std::string_view option : {"--control-port", "--pgid"}) {
    if (const std::size_t at = words.find(option);
        at != std::string::npos && at + option.size() < words.size())
      digest.add(&words[at + option.size() + 1]);
  }
  return digest.value();
}

// The schedulers come last, since a launcher inside a step inherits theirs.
std::uint64_t key_from_variables() {
  for (const char* name :
       {"PMIX_NAMESPACE", "I_MPI_HYDRA_UUID", "PALS_APID", "ALPS_APP_ID", "FLUX_JOB_ID", "SLURM_STEP_ID"}) {
    if (const std::string_view value = environment_value(name); !value.empty())
      return Digest().add(value).value();
  }
  return own_rank() >= 0 ? unnamed_launch : key_of_process();
}

}  // namespace

void identify_launch() {
  if (key_of_launch != 0) return;
  const std::vector<record::Ancestor> ancestors = record::ancestors_of(getpid());
  const auto launcher = std::ranges::find_if(ancestors, &record::Ancestor::is_launcher);
  started_by_rank = record::is_child_of_rank(ancestors);
  key_of_launch = launcher != ancestors.end() && launcher->is_hydra_proxy() ? key_from_hydra(*launcher)
                                                                            : key_from_variables();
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
