#include "guard/start/launcher.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <optional>
#include <vector>

#include "guard/start/system.hpp"
#include "record/settings.hpp"

namespace mpimedic::guard::start {
namespace {

struct Ancestor {
  std::string directory;   // in /proc
  std::string executable;  // empty for another user's process
  std::string name;
};

std::vector<Ancestor> ancestors() {
  constexpr std::size_t most = 64;
  std::vector<Ancestor> found;
  for (int pid = getppid(); pid > 0 && found.size() < most;) {
    const std::string directory = "/proc/" + std::to_string(pid);
    // PID (NAME) STATE PARENT ..., and NAME may hold anything.
    const std::string status = read_file(directory + "/stat");
    const std::size_t name_start = status.find('(') + 1;
    const std::size_t name_end = status.rfind(')');
    if (name_end == std::string::npos || name_end + 4 >= status.size()) break;
    const std::string executable = link_target(directory + "/exe");
    found.push_back({directory, executable,
                     executable.empty() ? status.substr(name_start, name_end - name_start)
                                        : std::string(file_name(executable))});
    pid = number_in(&status[name_end + 4], 0);
  }
  return found;
}

// Distributions add a suffix: mpiexec.hydra, mpirun-openmpi.
bool is_named(const Ancestor& process, std::initializer_list<std::string_view> names) {
  const std::string_view stem = std::string_view(process.name).substr(0, process.name.find_first_of(".- "));
  return std::find(names.begin(), names.end(), stem) != names.end();
}

bool is_mpiexec(const Ancestor& process) { return is_named(process, {"mpiexec", "mpirun"}); }

// Hydra's mpiexec always has a proxy between itself and the ranks.
Family family_of(const Ancestor& process) {
  if (is_named(process, {"hydra_pmi_proxy", "pmi_proxy"})) return Family::mpich;
  const bool open_mpi =
      is_mpiexec(process) || is_named(process, {"orterun", "orted", "prterun", "prte", "prted"});
  return open_mpi ? Family::open_mpi : Family::unknown;
}

// mpimedic's own steps have an MPI's library only if it is preloaded, as Cray's GPU transport often is.
bool has_mpi(const Ancestor& process) {
  if (process.name == "mpimedic") return false;
  const std::string maps = read_file(process.directory + "/maps");
  constexpr std::array libraries{"/libmpi.", "/libmpi_", "/libmpich"};
  return std::any_of(libraries.begin(), libraries.end(),
                     [&](const char* name) { return contains(maps, name); });
}

// A wrapper that removes the connection to the launcher wants its ranks to run alone.
std::optional<Launch> launch_by(Family family) {
  if (family == Family::open_mpi) {
    if (environment_value("PMIX_RANK").empty() || environment_value("OMPI_COMM_WORLD_SIZE").empty())
      return std::nullopt;
    return Launch{.family = family,
                  .rank = number_of("OMPI_COMM_WORLD_RANK", 0),
                  .size = number_of("OMPI_COMM_WORLD_SIZE", 1),
                  .size_on_node = number_of("OMPI_COMM_WORLD_LOCAL_SIZE", 1)};
  }
  const int on_node = number_of("MPI_LOCALNRANKS", 0);
  if (on_node == 0) return std::nullopt;
  // With -pmi-port only the launcher knows the size.
  if (!environment_value("PMI_PORT").empty()) {
    return Launch{.family = family, .rank = number_of("PMI_ID", 0), .size = on_node, .size_on_node = on_node};
  }
  if (environment_value("PMI_FD").empty()) return std::nullopt;
  return Launch{.family = family,
                .rank = number_of("PMI_RANK", 0),
                .size = number_of("PMI_SIZE", 1),
                .size_on_node = on_node};
}

// "/usr/bin/mpiexec (/usr/bin/orterun)"
std::string with_target(const std::string& path) {
  std::array<char, PATH_MAX> target{};
  const bool differs = realpath(path.c_str(), target.data()) != nullptr && path != target.data();
  return differs ? path + " (" + target.data() + ')' : path;
}

// A batch script has SLURM_NTASKS too, but only the tasks of an srun have the step's count.
Launch launch_out_of_sight() {
  if (const int tasks = number_of("SLURM_STEP_NUM_TASKS", 0); tasks > 0) {
    return {.by_srun = true,
            .launcher = "srun",
            .rank = number_of("SLURM_PROCID", 0),
            .size = tasks,
            .size_on_node = number_of("SLURM_STEP_TASKS_PER_NODE", 1)};
  }
  const std::optional<Launch> open_mpi = launch_by(Family::open_mpi);
  const std::optional<Launch> hydra = launch_by(Family::mpich);
  if (open_mpi.has_value() == hydra.has_value()) return {};
  Launch launch = open_mpi ? *open_mpi : *hydra;
  launch.family = Family::unknown;
  return launch;
}

}  // namespace

Launch find_launch() {
  const std::vector<Ancestor> chain = ancestors();
  const auto nearest = std::find_if(chain.begin(), chain.end(), [](const Ancestor& process) {
    return family_of(process) != Family::unknown || process.name == "slurmstepd";
  });
  if (std::any_of(chain.begin(), nearest, has_mpi)) return {};
  if (nearest == chain.end() || family_of(*nearest) == Family::unknown) return launch_out_of_sight();

  Launch launch = launch_by(family_of(*nearest)).value_or(Launch{});
  if (launch.family == Family::unknown) return launch;
  launch.directory = nearest->executable.substr(0, nearest->executable.rfind('/'));
  // Without an `exec` below this launcher, the variable is that of an outer one.
  const std::string typed(environment_value(record::variable::launcher));
  if (!typed.empty() &&
      std::any_of(chain.begin(), nearest, [](const auto& one) { return one.name == "mpimedic"; })) {
    launch.launcher = with_target(typed);
    return launch;
  }
  const bool is_proxy =
      launch.family == Family::mpich && nearest + 1 != chain.end() && is_mpiexec(nearest[1]);
  const Ancestor& launcher = nearest[is_proxy ? 1 : 0];
  launch.launcher = launcher.executable.empty() ? launcher.name : launcher.executable;
  return launch;
}

}  // namespace mpimedic::guard::start
