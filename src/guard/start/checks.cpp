#include "guard/start/start.hpp"

#include <unistd.h>

#include <cstdio>

#include "abi/pmpi.hpp"
#include "guard/process/output.hpp"
#include "guard/process/settings.hpp"
#include "record/format.hpp"

namespace mpimedic::guard::start {
namespace {

// The first rank to exit makes the launcher kill the others, which should have had their say by then.
constexpr useconds_t time_for_other_ranks = 300'000;

const char* name_of(Family family) { return family == Family::open_mpi ? "Open MPI" : "the MPICH family"; }

void report(std::string_view cause, const char* call, const Line& text, const char* fix) {
  if (settings().under_run) {
    write_record(event::Error{.cause = cause, .call = call, .text = text});
  } else {
    const Line rank = own_rank() >= 0 ? Line(", rank %d", own_rank()) : Line();
    dprintf(STDERR_FILENO,
            "mpimedic: %s (certain)%s: %s; %s, or set MPIMEDIC_NO_START_CHECKS=1 if you intend this\n",
            cause.data(), rank.c_str(), text.c_str(), fix);
  }
  wait_until_output_is_read();
}

// The program's exit handlers expect an MPI that works.
[[noreturn]] void stop(const Launch& launch) {
  std::fflush(nullptr);
  if (launch.size > 1) usleep(time_for_other_ranks);
  _exit(1);
}

void check_for_two_mpis(const char* call, const Launch& launch, const abi::LoadedLibraries& libraries) {
  const std::vector<abi::Implementation>& found = libraries.implementations();
  for (const abi::Implementation& other : found) {
    if (other.family == found.front().family || libraries.has_translator()) continue;
    report(record::cause::mixed_libraries, call,
           Line("two MPIs are loaded in one process: %s, of %s, and %s, of %s", found.front().path.c_str(),
                name_of(found.front().family), other.path.c_str(), name_of(other.family)),
           "build the program and all its libraries with one of them (LD_DEBUG=files shows what needs each)");
    if (settings().by_site) return;
    stop(launch);
  }
}

bool is_alone_in_world() {
  static constinit const abi::Function get_parent("PMPI_Comm_get_parent");
  int size = 0;
  if (pmpi::Comm_size(abi::predefined().comm_world, &size) != abi::success || size != 1) return false;
  // A spawned process may have the variables of its parent's job.
  abi::HandleSlot parent(abi::predefined().comm_null);
  get_parent(parent.address());
  return parent.get() == abi::predefined().comm_null;
}

}  // namespace

void check_before_init(const char* call, const Launch& launch, const abi::LoadedLibraries& libraries) {
  if (launch.family != Family::unknown) set_rank(launch.rank);
  check_for_two_mpis(call, launch, libraries);

  if (!settings().under_run || launch.family == Family::unknown || libraries.implementations().size() != 1)
    return;
  const abi::Implementation& library = libraries.implementations().front();
  if (library.family == launch.family) return;
  write_record(
      event::Start{.launcher = launch.family == Family::open_mpi ? "openmpi" : "hydra",
                   .abi = abi::constants().name,
                   .text = Line("launcher %s, library %s", launch.launcher.c_str(), library.path.c_str())});
  wait_until_output_is_read();
}

void check_after_init(const char* call, const Launch& launch) {
  if (launch.size <= 1 || !is_alone_in_world()) return;
  const char* library = abi::find_library()->path;
  if (launch.family != Family::unknown) {
    report(
        record::cause::launcher_mismatch, call,
        Line("the launcher %s started %d processes, but the MPI library %s cannot talk to it, so each would "
             "run alone as rank 0 of 1",
             launch.launcher.c_str(), launch.size, library),
        "use the mpiexec that was installed with that library");
    if (settings().by_site) return;
    // A lone process may have files in /tmp and /dev/shm, and a daemon.
    static constinit const abi::Function finalize("PMPI_Finalize");
    finalize();
    stop(launch);
  }
  // A task farm looks the same.
  if (launch.rank != 0) return;
  write_note(
      Line("%s started %d processes, but with the MPI library %s each runs alone as rank 0 of 1; if they "
           "should be one job, %s",
           launch.by_srun ? "srun" : "a launcher", launch.size, library,
           launch.by_srun ? "give srun that library's protocol with `srun --mpi=` (see `srun --mpi=list`)"
                          : "use the mpiexec that was installed with that library"));
}

}  // namespace mpimedic::guard::start
