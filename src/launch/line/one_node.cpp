#include "launch/line/one_node.hpp"

#include <algorithm>
#include <array>
#include <fstream>

#include "launch/line/launch_line.hpp"
#include "launch/system/text.hpp"

namespace mpimedic::launch {
namespace {

// Of an option, a parameter or a variable.
bool may_name_hosts(std::string_view name) {
  std::string lower(name);
  std::ranges::transform(lower, lower.begin(), [](unsigned char letter) { return std::tolower(letter); });
  const auto parts = {"host", "node", "machine", "rankfile", "dvm", "tune"};
  return is_listed(name, "-H -f -rf -am") ||
         std::ranges::any_of(parts, [&](const char* part) { return contains(lower, part); });
}

bool environment_may_name_hosts() {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view name = assignment_in(*entry).name;
    if (record::starts_with_any(name, {"SLURM_", "PBS_", "LSB_", "PE_", "FLUX_", "COBALT_", "LOADL_"}) ||
        (record::starts_with_any(name, {"OMPI_", "PRTE_", "HYDRA_", "I_MPI_"}) && may_name_hosts(name)))
      return true;
  }
  return false;
}

// A site's wrapper may add any option.
bool is_script(const std::string& program) {
  return std::ifstream(find_program(program).value_or(program)).get() == '#';
}

}  // namespace

bool stays_on_one_node(const Command& command, const Grammar* launcher) {
  const std::array known{&open_mpi_4, &open_mpi_5, &mpich_hydra, &intel_hydra};
  if (std::ranges::count(known, launcher) == 0 || is_script(command.front()) || environment_may_name_hosts())
    return false;
  LaunchLine line;
  try {
    line = parse_launch_line(*launcher, command);
  } catch (const UnknownOption&) {
    // Only the launcher's help knows that option, and it may name hosts.
    return false;
  }
  if (line.programs.empty() || !line.job_files.empty() || !line.errors_diverted_by.empty()) return false;
  return std::none_of(command.begin() + 1,
                      command.begin() + static_cast<std::ptrdiff_t>(line.programs.back().index),
                      may_name_hosts);
}

}  // namespace mpimedic::launch
