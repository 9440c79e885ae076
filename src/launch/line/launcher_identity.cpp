#include "launch/line/launcher_identity.hpp"

#include <fmt/core.h>

#include <array>
#include <filesystem>
#include <fstream>
#include <span>

#include "launch/line/launch_line.hpp"
#include "launch/system/program_output.hpp"
#include "launch/system/program_search.hpp"
#include "launch/system/text.hpp"

namespace mpimedic::launch {
namespace {

constexpr std::string_view mpi_launchers = "mpiexec mpirun orterun oshrun prterun shmemrun";
constexpr std::string_view launchers_without_grammar =
    "blaunch charmrun ibrun mpiexec_mpt mpirun_rsh poe prun runjob salloc sbatch";

struct Signature {
  std::string_view text;
  const Grammar* grammar;
};

constexpr std::array names_that_decide{
    Signature{"srun", &slurm_srun}, Signature{"jsrun", &lsf_jsrun},  Signature{"lrun", &llnl_lrun},
    Signature{"flux", &flux_run},   Signature{"aprun", &cray_aprun},
};

// The first match decides: Intel's Hydra also holds MPICH's words, and Spectrum's mpirun Open MPI's.
constexpr std::array binary_signatures{
    Signature{"IBM Spectrum MPI", &spectrum_mpirun},
    Signature{"disable_gpu_hooks", &spectrum_mpirun},
    Signature{"I_MPI_HYDRA", &intel_hydra},
    Signature{"hydra_pmi_proxy", &mpich_hydra},
    Signature{"libopen-rte", &open_mpi_4},
    Signature{"orte_submit", &open_mpi_4},
    Signature{"prterun", &open_mpi_5},
    Signature{"libprrte", &open_mpi_5},
    Signature{"PALS_NRANKS", &pals_mpiexec},
};
constexpr std::array script_signatures{Signature{"I_MPI_MPIRUN=", &intel_hydra}};
constexpr std::array version_signatures{
    Signature{"Spectrum MPI", &spectrum_mpirun},
    Signature{"Intel(R) MPI", &intel_hydra},
    Signature{"HYDRA", &mpich_hydra},
    Signature{"(OpenRTE)", &open_mpi_4},
    Signature{"(Open MPI) 2.", &open_mpi_4},
    Signature{"(Open MPI) 3.", &open_mpi_4},
    Signature{"(Open MPI) 4.", &open_mpi_4},
    Signature{"(Open MPI) ", &open_mpi_5},
    Signature{"mpiexec version ", &pals_mpiexec},
    Signature{"mpirun version ", &pals_mpiexec},
};

const Grammar* first_match(std::span<const Signature> signatures, std::string_view text) {
  for (const Signature& signature : signatures) {
    if (contains(text, signature.text)) return signature.grammar;
  }
  return nullptr;
}

std::string start_of_file(const std::string& path) {
  constexpr std::uintmax_t most_bytes = 16 << 20;
  std::error_code ignored;
  std::string bytes(std::min(std::filesystem::file_size(path, ignored), most_bytes), '\0');
  std::ifstream(path, std::ios::binary).read(bytes.data(), static_cast<std::streamsize>(bytes.size()));
  return bytes;
}

// Distributions add a suffix: mpiexec.hydra, mpirun-openmpi-gcc12.
bool starts_like_launcher(std::string_view name) {
  return is_listed(name.substr(0, name.find_first_of(".-_")), mpi_launchers);
}

}  // namespace

bool is_named_like_mpiexec(const std::string& command_name) {
  return starts_like_launcher(file_name(command_name));
}

const Grammar* identify_launcher(const std::string& command_name) {
  const std::string_view name = file_name(command_name);
  for (const Signature& known : names_that_decide) {
    if (name == known.text) return known.grammar;
  }
  if (is_listed(name, launchers_without_grammar)) {
    throw use_exec_instead(fmt::format("`mpimedic run` does not know the options of {}", name), command_name);
  }
  const std::optional<std::string> file = find_program(command_name);
  if (!file) return nullptr;

  std::error_code ignored;
  const std::string real_name = std::filesystem::canonical(*file, ignored).filename();
  if (!starts_like_launcher(name) && !starts_like_launcher(real_name)) return nullptr;

  const std::string bytes = start_of_file(*file);
  const Grammar* grammar = bytes.starts_with("\177ELF") ? first_match(binary_signatures, bytes)
                                                        : first_match(script_signatures, bytes);
  if (grammar != nullptr) return grammar;

  // "mpiexec" is a site's wrapper, and can be asked. "mpirun.sh" may be the job itself, and must not be.
  if (!is_listed(name, mpi_launchers)) return nullptr;
  grammar =
      first_match(version_signatures, output_of({*file, "--version"}, std::chrono::seconds(10), 4096).text);
  return grammar != nullptr ? grammar : &standard_mpiexec;
}

Command words_before_launcher(const Command& command) {
  constexpr std::string_view prefixes =
      "chrt env ionice nice nohup numactl prlimit setarch stdbuf taskset time timeout";
  if (!is_listed(file_name(command.front()), prefixes)) return {};
  const auto launcher = std::ranges::find_if(command, [](const std::string& word) {
    const bool is_assignment = word.find('=') < word.find('/');
    return !is_assignment && identify_launcher(word) != nullptr;
  });
  return launcher != command.end() ? Command(command.begin(), launcher) : Command();
}

}  // namespace mpimedic::launch
